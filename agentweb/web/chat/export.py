"""A conversation as a Markdown file."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from django.utils.translation import gettext as _

from agentweb.models import Call, Conversation, Message
from agentweb.policy.masking import mask

Role = Message.Role


def as_markdown(conversation: Conversation) -> str:
    """Sensitive arguments are masked, wherever in it they appear."""
    steps = defaultdict(list)
    secrets: dict[str, list[object]] = defaultdict(list)
    for call in conversation.calls.order_by("position"):
        steps[call.step].append(call)
        for name, values in call.sensitive.items():
            secrets[name] += values

    blocks = [f"# {conversation}"]
    for message in conversation.messages.exclude(position=None).order_by("position"):
        blocks += _message(message)
        for call in steps[message.pk]:
            blocks += _call(call)
    return "\n\n".join(mask(blocks, secrets)) + "\n"


def _message(message: Message) -> Iterator[str]:
    if message.role == Role.USER:
        yield f"## {_('You')}"
        yield from (f"[{file['name']}]" for file in message.data.get("attachments", ()))
        yield message.text
    elif message.role == Role.ASSISTANT and message.text:
        yield f"## {_('Assistant')}"
        yield message.text
        if message.state == Message.State.BROKEN:
            yield f"*{_('This answer was cut off.')}*"
    elif message.role == Role.NOTE:
        yield f"*{message.shown_text}*"


def _call(call: Call) -> Iterator[str]:
    arguments = json.dumps(mask(call.arguments, call.sensitive), ensure_ascii=False)
    text = f"{call.tool} {arguments}\n{call.get_state_display()}\n{call.result}".strip()
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    yield f"{fence}\n{text}\n{fence}"
