"""What an owner does with her conversation."""

from collections.abc import Sequence
from textwrap import shorten
from uuid import UUID

from django.dispatch import Signal
from django.utils.translation import gettext as _

from agentweb.actions import notes, rates, states, transcript
from agentweb.actions.change import JOBS, Effects, change
from agentweb.actions.errors import Conflict, Invalid, NotAllowed, NotFound, TooLarge
from agentweb.conf import conf
from agentweb.models import Attachment, Conversation, Message, State, User
from agentweb.models.calls import IS_REQUEST, WAITING
from agentweb.models.prepared import Prepared, Slot
from agentweb.policy.catalogue import current_catalogue
from agentweb.toolkit.values import storable

# Sent inside the transaction, so that a job of this process can claim the turn in it.
turn_opened = Signal()

TITLE_LENGTH = 60
# Providers scale images, and count a PDF's pages as both text and images.
IMAGE_TOKENS, PDF_BYTES_PER_TOKEN = 1500, 40

_message_by_client_id = Prepared(
    lambda: Message.objects.filter(
        conversation=Slot("conversation", Conversation._meta.pk),
        client_id=Slot("client_id", Message._meta.get_field("client_id")),
    )
)


def start_conversation(*, actor: User, assistant_id: int | None = None) -> Conversation:
    """With no assistant, the router picks one from the first message."""
    if assistant_id and assistant_id not in [
        a.pk for a in current_catalogue().assistants_of(actor)
    ]:
        raise Invalid(_("There is no such assistant among yours."))
    return Conversation.objects.create(owner=actor, assistant_id=assistant_id)


def send_message(
    conversation_id: UUID,
    text: str,
    *,
    client_id: str | None = None,
    attachment_ids: Sequence[UUID] = (),
    actor: User,
) -> Message:
    """Start a turn, or queue one. A repeated `client_id` returns the first message."""
    if len(text) > conf.message_characters:
        limit = {"limit": f"{conf.message_characters:,}"}
        raise TooLarge(_("A message holds at most %(limit)s characters.") % limit)
    if not text.strip() and not attachment_ids:
        raise Invalid(_("The message is empty."))
    if client_id and len(client_id) > 200:
        raise Invalid(_("A client_id holds at most 200 characters."))
    text, client_id = storable(text), storable(client_id) or None

    with change(actor=actor) as effects:
        conversation = lock_own(effects, conversation_id)
        if client_id and (
            sent := _message_by_client_id(conversation=conversation.pk, client_id=client_id)
        ):
            return sent[0]
        rates.check_message_rate(actor, effects.now)

        message = Message(
            conversation_id=conversation.pk,
            role=Message.Role.USER,
            text=text,
            tokens=transcript.estimate_tokens(text),
            author_id=actor.pk,
            client_id=client_id,
        )
        names = _attach(message, attachment_ids)
        conversation.title = conversation.title or _title_from(text.strip() or names[0])
        conversation.updated_at, conversation.archived = effects.now, False
        if conversation.busy:
            message.state = Message.State.QUEUED
            conversation.queued += 1
            effects.save(message)
        else:
            transcript.move_on(effects, conversation, wake=False, new=message)
            transcript.hand_to_job(effects, conversation)
            turn_opened.send(Conversation, effects=effects, conversation=conversation)
    return message


def stop_turn(conversation_id: UUID, *, actor: User) -> None:
    """End the stream and the reads, withdraw the turn's requests, and start nothing queued."""
    with change(actor=actor) as effects:
        conversation = lock_own(effects, conversation_id)
        untold = transcript.untold_calls(effects, conversation)
        requests = [call for call in untold if call.is_request and call.is_open]
        if not conversation.busy and not any(call.turn == conversation.turn for call in requests):
            return

        _halt(effects, conversation)
        for call in requests:
            if call.turn == conversation.turn and call.state in WAITING:
                states.move(effects, call, State.WITHDRAWN, "request.withdrawn")
        transcript.tell(effects, conversation, transcript.untold_calls(effects, conversation))
        if running := ", ".join(call.tool for call in requests if call.state == State.RUNNING):
            transcript.append_note(effects, conversation, notes.STOPPED_BUT_RUNNING, tools=running)
        else:
            transcript.append_note(effects, conversation, notes.STOPPED)
        while conversation.queued:
            queued = transcript.next_queued(effects, conversation)
            transcript.begin_turn(effects, conversation, queued)
        transcript.rest(effects, conversation)


def retry_turn(conversation_id: UUID, *, actor: User) -> None:
    """Ask the model again after a failure. Nothing that has run runs again."""
    with change(actor=actor) as effects:
        conversation = lock_own(effects, conversation_id)
        if not conversation.can_retry:
            raise Conflict(_("There is no failed turn to retry."))
        transcript.hand_to_job(effects, conversation)


def rename_conversation(conversation_id: UUID, title: str, *, actor: User) -> None:
    title = " ".join(storable(title).split())
    if not 0 < len(title) <= 200:
        raise Invalid(_("A title holds from 1 to 200 characters."))
    with change(actor=actor) as effects:
        conversation = lock_own(effects, conversation_id)
        conversation.title = title
        effects.save(conversation)


def archive_conversation(conversation_id: UUID, *, archived: bool, actor: User) -> None:
    with change(actor=actor) as effects:
        conversation = lock_own(effects, conversation_id)
        conversation.archived = archived
        effects.save(conversation)


def delete_conversation(conversation_id: UUID, *, actor: User) -> None:
    with change(actor=actor) as effects:
        empty(effects, lock_own(effects, conversation_id))


def empty(effects: Effects, conversation: Conversation) -> None:
    """Delete messages and reads. Requests stay: sums count them, and approvers decided them."""
    _halt(effects, conversation)
    conversation.deleted = True
    conversation.deleted_lately = rates.recent_messages(conversation, effects.now)
    for call in transcript.untold_calls(effects, conversation):
        if call.state in WAITING:
            states.move(effects, call, State.WITHDRAWN, "request.withdrawn")
    conversation.title = conversation.window_notice = ""
    conversation.queued, conversation.open_step = 0, None
    transcript.rest(effects, conversation)
    effects.write()
    conversation.messages.all().delete()
    conversation.attachments.all().delete()
    conversation.calls.exclude(IS_REQUEST).delete()
    details = {"conversation": conversation.pk}
    effects.record("conversation.deleted", details, subject=conversation.owner_id)


def lock_own(effects: Effects, conversation_id: UUID) -> Conversation:
    conversation = effects.lock(conversation_id)
    if conversation.deleted:
        raise NotFound(_("This conversation has been deleted."))
    if not effects.actor or conversation.owner_id != effects.actor.pk:
        raise NotAllowed(_("This conversation is not yours."))
    return conversation


def _halt(effects: Effects, conversation: Conversation) -> None:
    if conversation.lease:
        effects.publish(JOBS, "job.cancel", lease=str(conversation.lease))
    # While it is busy, a request that ends wakes nothing.
    conversation.busy, conversation.can_retry = True, False
    transcript.abandon_step(effects, conversation)


def _attach(message: Message, attachment_ids: Sequence[UUID]) -> list[str]:
    if not attachment_ids:
        return []
    if len(attachment_ids) > conf.attachments_per_message:
        limit = {"limit": conf.attachments_per_message}
        raise TooLarge(_("A message holds at most %(limit)s attachments.") % limit)
    found = Attachment.objects.filter(conversation=message.conversation_id, pk__in=attachment_ids)
    files = list(found.defer("data").order_by("created_at"))
    if len(files) < len(set(attachment_ids)):
        raise Invalid(_("An attachment is missing. Add it again."))
    found.update(sent=True)
    message.data["attachments"] = [
        {"id": str(file.pk), "name": file.name, "media_type": file.media_type} for file in files
    ]
    for file in files:
        sizes = {"text/plain": file.size // 3, "application/pdf": file.size // PDF_BYTES_PER_TOKEN}
        message.tokens += sizes.get(file.media_type, IMAGE_TOKENS)
    return [file.name for file in files]


def _title_from(text: str) -> str:
    start = text[: TITLE_LENGTH * 2]
    by_words = shorten(start, TITLE_LENGTH, placeholder="…")
    # Chinese has no spaces to cut at.
    return by_words if len(by_words) > 1 else start[:TITLE_LENGTH]
