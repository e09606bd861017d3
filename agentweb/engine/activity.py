"""Logs each call's end and each step, once they are committed. It makes no query."""

import logging
from typing import Any

from agentweb.actions.change import Effects, committed
from agentweb.models import AuditEntry, Call, Step
from agentweb.models.calls import OPEN
from agentweb.policy.masking import mask

logger = logging.getLogger("agentweb.activity")
STEP_FIELDS = (
    *("model", "offered", "chosen", "missed", "failure"),
    *("input_tokens", "cached_tokens", "output_tokens"),
    *("routing_ms", "first_token_ms", "duration_ms"),
)
ARGUMENT_CHARACTERS = 2000


def watch() -> None:
    if logger.isEnabledFor(logging.INFO):
        committed.connect(_log)


def _log(effects: Effects, **signal: Any) -> None:
    for row in effects.changed.values():
        if isinstance(row, Step):
            _log_step(row)
    for entry in effects.entries:
        call = effects.changed.get((Call, entry.call))
        has_ended = entry.outcome not in OPEN and entry.kind != "write.late_result"
        if isinstance(call, Call) and has_ended:
            _log_call(call, entry)


def _log_step(step: Step) -> None:
    fields = {name: getattr(step, name) for name in STEP_FIELDS}
    fields |= {"event": "step", "step": step.pk, "turn": step.turn, "user": step.user_id}
    chosen = ", ".join(step.chosen) or "no tool"
    logger.info("A step chose %s in %s ms", chosen, step.duration_ms, extra=fields)


def _log_call(call: Call, entry: AuditEntry) -> None:
    # Masked before it is cut, since half of a value would not be recognised.
    arguments = mask(call.arguments, call.sensitive)
    if len(text := str(arguments)) > ARGUMENT_CHARACTERS:
        arguments = {"…": text[:ARGUMENT_CHARACTERS]}
    ran = call.finished_at - call.started_at if call.started_at and call.finished_at else None
    fields = {
        "event": "call",
        "call": call.pk,
        "conversation": call.conversation_id,
        "turn": call.turn,
        "step": call.step,
        "user": call.requester_id,
        "tool": call.tool,
        "domain": call.domain,
        "effect": call.effect,
        "state": entry.outcome,
        "arguments": arguments,
        "duration_ms": None if ran is None else round(ran.total_seconds() * 1000),
        "audit_entry": entry.number,
    }
    logger.info("Call %s of %s ended as %s", call.pk, call.tool, entry.outcome, extra=fields)
