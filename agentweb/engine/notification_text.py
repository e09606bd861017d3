"""What a notification says. Only our own words and our link reach a reader undefused."""

import json
from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agentweb.conf import conf
from agentweb.models import Call, Notification, State
from agentweb.policy.masking import mask
from agentweb.toolkit.chat_text import defuse

Event = Notification.Event
HEADLINES: dict[str, Any] = {
    Event.OPENED: gettext_lazy("Approval needed"),
    Event.REVISED: gettext_lazy("Changed, and needs approval again"),
    Event.EDITED: gettext_lazy("Edited, and waits for its requester"),
    Event.ESCALATED: gettext_lazy("Escalated, and still needs approval"),
    Event.UNKNOWN: gettext_lazy("Outcome unknown, please check"),
    Event.CONTRADICTED: gettext_lazy("A late result contradicts the settlement"),
    Event.APPROVED: gettext_lazy("Approved"),
    Event.REJECTED: gettext_lazy("Rejected"),
    Event.EXPIRED: gettext_lazy("Expired"),
    Event.FAILED: gettext_lazy("Approved, but not carried out"),
    Event.SETTLED: gettext_lazy("Settled"),
}
WITH_REASON = (Event.REJECTED, Event.FAILED, Event.UNKNOWN)
VALUE_CHARACTERS = 150
# Apprise cuts a body for Teams at 1,000 characters and for WeCom at 2,048 bytes. The link must fit.
DETAIL_BYTES = 750


def compose(event: str, call: Call, *, as_markdown: bool = False) -> tuple[str, str]:
    """A title and a body."""

    def shown(value: Any) -> str:
        # Masked first: a value that was cut or defused would no longer be recognised.
        value = mask(value, call.sensitive)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        text = " ".join(text.split())
        return defuse(text[:VALUE_CHARACTERS]) + "…" * (len(text) > VALUE_CHARACTERS)

    assert call.preview
    requester = call.requester.get_username() if call.requester else _("a deleted user")
    pairs = [(_("Requester"), requester), (_("Tool"), call.tool)]
    if event in (Event.SETTLED, Event.CONTRADICTED):
        pairs.append((_("Outcome"), str(State(call.state).label)))
    if event in WITH_REASON and call.result:
        pairs.append((_("Reason"), call.result))
    pairs += mask(call.arguments, call.sensitive).items()
    pairs += mask(dict(call.preview["details"]), call.sensitive).items()

    lines, size = [], 0
    for name, value in pairs:
        line = f"{shown(name)}: {shown(value)}"
        if (size := size + len(line.encode()) + 2) > DETAIL_BYTES:
            lines.append(_("The card shows more."))
            break
        lines.append(line)
    if conf.url:
        link = conf.url.rstrip("/") + reverse("agentweb:request", args=[call.pk])
        lines += [f"[{_('Open the request')}]({link})"] if as_markdown else ["", link]
    body = ("\n\n" if as_markdown else "\n").join(lines)
    return f"{HEADLINES[event]}: {shown(call.preview['title'])}", body
