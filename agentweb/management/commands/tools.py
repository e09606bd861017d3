import asyncio
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from agentweb.actions import catalogue as actions
from agentweb.conf import conf
from agentweb.engine import evaluation, ranking
from agentweb.engine.catalogue import sync_and_close, sync_declared
from agentweb.engine.lint import lint_catalogue
from agentweb.management import terminal
from agentweb.mcp.config import ConfigError
from agentweb.models import McpServer, ToolEntry
from agentweb.policy.access import access_of
from agentweb.policy.catalogue import Catalogue, current_catalogue
from agentweb.policy.people import user_called
from agentweb.routing import BEST, OFFER_ALL_UP_TO
from agentweb.routing.evaluate import LabelledFileError, read_labelled

SHOWN_CHARACTERS = 70


class Command(terminal.Command):
    help = "List, sync, admit and lint the tools, and see how messages are routed to them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        verbs.add_parser("list", help="every tool and its status")
        verbs.add_parser("sync", help="read the MCP servers' tools")

        admit = verbs.add_parser("admit", help="switch on new and changed MCP tools, as writes")
        admit.add_argument("scopes", nargs="+", metavar="SCOPE")
        effect = admit.add_mutually_exclusive_group()
        for name, meaning in (("read", "runs with no approval"), ("write", "waits for approval")):
            words = f"take exact names, and make each a {name}, which {meaning}"
            effect.add_argument(
                f"--{name}", dest="effect", action="store_const", const=name, help=words
            )

        lint = verbs.add_parser("lint", help="find what makes tools hard to choose or to maintain")
        lint.add_argument("--strict", action="store_true", help="exit 1 if anything is found")
        route = verbs.add_parser("route", help="rank the tools for a message, with reasons")
        route.add_argument("text", nargs="+")
        score = verbs.add_parser("eval", help="recall on a labelled file, or on the corrections")
        score.add_argument("file", nargs="?", help="JSON Lines, JSON or CSV with query and tools")
        for each in (route, score):
            each.add_argument("--top", type=_positive, default=BEST, help="how many tools count")
            each.add_argument("--user", help="rank only the tools that this user may use")

    def handle(self, *, verb: str, **options: Any) -> None:
        try:
            getattr(self, f"_{verb}")(**options)
        except (ConfigError, LabelledFileError) as error:
            raise terminal.refusal(str(error)) from error

    def _list(self, **_: Any) -> None:
        listings = current_catalogue().listings
        rows = {
            entry.name: (entry.name, entry.domain, entry.effect, _status(entry), "")
            for entry in ToolEntry.objects.exclude(server="")
        }
        for name, each in listings.items():
            status = _status(each.entry) + ", server down" * (not each.is_reachable)
            about = _shortened(each.document.description)
            rows[name] = (name, each.tool.domain, each.tool.effect, status, about)
        if rows:
            self.table(
                [("TOOL", "DOMAIN", "EFFECT", "STATUS", "DESCRIPTION"), *sorted(rows.values())]
            )
        else:
            self.say("There are no tools. Set AGENTWEB_TOOLS, or AGENTWEB_MCP_CONFIG and sync.")

    def _sync(self, **_: Any) -> None:
        if not conf.mcp_config:
            # A shell that lacks the variable must not take the running server's tools away.
            actions.sync_python_tools(actor=None)
            self.say("AGENTWEB_MCP_CONFIG is not set, so only the Python tools were recorded.")
            return
        before = dict(ToolEntry.objects.values_list("name", "definition"))
        sync_declared()
        self.warn(*asyncio.run(sync_and_close()))
        entries = list(ToolEntry.objects.exclude(server=""))
        self.table(
            (entry.name, _status(entry))
            for entry in entries
            if entry.problem or not entry.is_admitted or before.get(entry.name) != entry.definition
        )
        waiting = sum(not (entry.is_admitted or entry.problem) for entry in entries)
        self.say(f"MCP tools: {len(entries):,}. Awaiting “tools admit”: {waiting:,}.")
        if down := McpServer.objects.exclude(error="").values_list("name", flat=True):
            raise terminal.refusal(f"These servers could not be read: {', '.join(down)}.")

    def _admit(self, scopes: list[str], effect: str | None, **_: Any) -> None:
        if effect:
            self.table(actions.admit_by_name(scopes, as_read=effect == "read", actor=None).items())
        else:
            self.table(actions.admit_scopes(scopes, actor=None).items())

    def _lint(self, strict: bool, **_: Any) -> None:
        findings = lint_catalogue()
        self.table((each.tool, each.kind, each.message) for each in findings)
        self.say(f"Findings: {len(findings):,}.")
        if strict and findings:
            raise terminal.refusal("The catalogue has findings.")

    def _route(self, text: list[str], top: int, user: str | None, **_: Any) -> None:
        catalogue = current_catalogue()
        allowed, index = _allowed(catalogue, user), ranking.index_of(catalogue)
        matches = index.rank(" ".join(text), allowed, top, explain=True)
        self.table((each.name, f"{each.score:.3f}", "; ".join(each.reasons)) for each in matches)
        if not matches:
            self.say("Nothing in the text points to a tool.")
        if len(allowed) <= OFFER_ALL_UP_TO:
            self.say(f"With {OFFER_ALL_UP_TO} tools or fewer, the model is offered them all.")
        if index.embedding_error:
            self.warn(f"Ranked by words alone. {index.embedding_error}")

    def _eval(self, file: str | None, top: int, user: str | None, **_: Any) -> None:
        cases = read_labelled(file) if file else evaluation.corrected_messages()
        if not cases:
            raise terminal.refusal("There are no corrections yet. Name a labelled file instead.")
        catalogue = current_catalogue()
        allowed = _allowed(catalogue, user)
        score = evaluation.evaluate_routing(catalogue, cases, allowed, top)
        self.table(
            (
                f"line {miss.case.line}" if file else "correction",
                f"missed {', '.join(miss.missing)}",
                _shortened(miss.case.query),
            )
            for miss in score.misses
        )
        if absent := sorted({name for case in cases for name in case.tools} - allowed):
            self.warn(f"Unknown, off or not granted, so always missed: {', '.join(absent)}")
        found = f"{score.total - len(score.misses):,} of {score.total:,}"
        self.say(f"Recall at {top}: {score.recall:.1%} ({found}), among {len(allowed):,} tools.")


def _allowed(catalogue: Catalogue, username: str | None) -> frozenset[str]:
    if username is None:
        return frozenset(name for name, each in catalogue.listings.items() if each.entry.is_on)
    if not (user := user_called(username)):
        raise terminal.refusal(f"There is no user called “{username}”.")
    return catalogue.usable(access_of(user.pk))


def _status(entry: ToolEntry) -> str:
    if entry.problem:
        return f"left out: {_shortened(entry.problem)}"
    if entry.retired_at:
        return "retired"
    if not entry.is_admitted:
        return "changed, awaits admission" if entry.admitted_definition else "awaits admission"
    return "on" if entry.enabled else "off"


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= SHOWN_CHARACTERS else f"{line[: SHOWN_CHARACTERS - 1]}…"


def _positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**6:
        raise ArgumentTypeError("it must be a whole number above zero")
    return int(text)
