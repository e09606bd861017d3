import sys
from argparse import ArgumentParser, ArgumentTypeError
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db.models import Q
from tqdm import tqdm

from agentweb.actions.erasure import erase_person
from agentweb.management import terminal
from agentweb.models import AuditEntry, State
from agentweb.models.audit import involving
from agentweb.policy import chain, trail
from agentweb.policy.people import user_called

PERSON_HELP = "a username, or key:KEY for a user who has been deleted"


class Command(terminal.Command):
    help = "Verify or export the audit trail, or erase one person's data."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        verify = verbs.add_parser("verify", help="exit 1 and name the first bad entry, if any")
        verify.add_argument("--head", type=_head, help="what “audit head” printed earlier")
        verbs.add_parser("head", help="print the chain's end, to keep somewhere else")

        export = verbs.add_parser("export", help="print entries, with sensitive arguments masked")
        export.add_argument("--format", choices=trail.FORMATS, default="csv")
        export.add_argument("--since", type=_moment, help="such as 2027-01-31 or 2027-01-31T09:00")
        export.add_argument("--until", type=_end, help="a date includes the whole of that day")
        export.add_argument("--person", help=PERSON_HELP)
        export.add_argument("--tool")
        export.add_argument("--call", type=UUID)
        export.add_argument("--outcome", choices=State.values)
        export.add_argument("--event", help="such as request.voted, or request for all of those")

        erase = verbs.add_parser("erase", help="erase one person's data, for good")
        erase.add_argument("person", help=PERSON_HELP)
        erase.add_argument("--delete-account", action="store_true", help="delete the user too")
        erase.add_argument("--yes", action="store_true", help="do not ask on a terminal")

    def handle(self, *, verb: str, **options: Any) -> None:
        try:
            getattr(self, f"_{verb}")(**options)
        except chain.BrokenChain as error:
            raise terminal.refusal(str(error)) from error

    def _verify(self, head: chain.Head | None, **_: Any) -> None:
        with _progress_bar(chain.current_head().number) as bar:
            verified = chain.verify_chain(head, progress=bar.update)
        self.say(
            f"The trail is intact. Entries: {verified.head.number:,}; erased: {verified.erased:,}.",
            f"Head: {verified.head}",
        )

    def _head(self, **_: Any) -> None:
        self.say(str(chain.current_head()))

    def _export(self, format: str, person: str | None, event: str | None, **options: Any) -> None:
        lookups = {"since": "created_at__gte", "until": "created_at__lt"}
        given = [
            name for name in (*lookups, "tool", "call", "outcome") if options[name] is not None
        ]
        entries = AuditEntry.objects.filter(**{lookups.get(n, n): options[n] for n in given})
        if person is not None:
            entries = entries.filter(involving(_key_of(person)))
        if event is not None:
            entries = entries.filter(Q(kind=event) | Q(kind__startswith=f"{event}."))
        # A bar between the rows themselves would garble them.
        shows_bar = sys.stderr.isatty() and not self.stdout.isatty()
        with _progress_bar(entries.count() if shows_bar else 0) as bar:
            for chunk in trail.export_chunks(entries, format, progress=bar.update):
                self.stdout.write(chunk, ending="")

    def _erase(self, person: str, delete_account: bool, yes: bool, **_: Any) -> None:
        key = _key_of(person)
        question = f"Erase the data of {terminal.printable(person)} for good? Type yes: "
        if not yes and sys.stdin.isatty() and input(question).strip() != "yes":
            raise terminal.refusal("Nothing was erased.")
        blanked = erase_person(key, delete_account=delete_account, actor=None)
        self.say(f"Erased the data of {person} (key:{key}). Entries blanked: {blanked:,}.")
        if get_user_model()._default_manager.filter(pk=key).exists():
            self.say("The account and its name remain. --delete-account removes those too.")


def _key_of(person: str) -> str:
    users: Any = get_user_model()
    if user := user_called(person):
        return str(user.pk)
    try:
        key = str(users._meta.pk.to_python(person.removeprefix("key:")))
    except ValidationError:
        key = ""
    # A mistyped name must not pass for the key of someone who is still here.
    if key and (person.startswith("key:") or not users._default_manager.filter(pk=key).exists()):
        return key
    raise terminal.refusal(
        f"There is no user called “{person}”. For a deleted user, give key:KEY, with the key from"
        " the subject column of “audit export --event account.removed”."
    )


def _progress_bar(total: int) -> tqdm:
    """Shown only on a terminal."""
    return tqdm(total=total, unit=" entries", leave=False, disable=None if total else True)


def _head(text: str) -> chain.Head:
    try:
        return chain.Head.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError("write a date as 2027-01-31 or 2027-01-31T09:00") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _end(text: str) -> datetime:
    moment = _moment(text)
    is_date = len(text) <= len("2027-01-31") and moment.date() < datetime.max.date()
    return moment + timedelta(days=is_date)
