"""The job that runs an approved write."""

import asyncio
import inspect
import json
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn
from uuid import UUID

from django.db import InterfaceError, OperationalError
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_exponential

from agentweb.actions import writes
from agentweb.actions.calls import Outcome
from agentweb.actions.drafts import Draft
from agentweb.actions.steps import LeaseLost
from agentweb.conf import conf
from agentweb.engine import invoking, telemetry
from agentweb.engine.leases import new_lease
from agentweb.engine.previews import add_preview
from agentweb.engine.reads import Caller, check_arguments
from agentweb.engine.threads import in_database, in_own_pool
from agentweb.models import Call, State
from agentweb.policy.catalogue import current_catalogue
from agentweb.toolkit.context import ToolContext, ToolError
from agentweb.toolkit.definition import Tool

RECORDING_SECONDS = 3600
_late: set[asyncio.Task[None]] = set()


async def execute_call(call_id: str) -> None:
    with new_lease() as lease, suppress(LeaseLost):
        claimed = await in_database(_claim, UUID(call_id), lease)
        if claimed is None:
            return
        call, draft, caller = claimed
        if not call.started_at:
            await _check_again(draft, call, caller)
            if not (started := await in_database(writes.start_write, call, lease, draft)):
                return
            call = started
        assert draft.tool
        await _run(draft.tool, call, lease, caller.context(call.pk))


def _claim(call_id: UUID, lease: UUID) -> tuple[Call, Draft, Caller] | None:
    if not (call := writes.claim_write(call_id, lease)):
        return None
    listing = current_catalogue().listings.get(call.tool)
    draft = Draft(call.pk, call.tool, tool=listing.tool if listing else None)
    draft.refusal = writes.why_no_longer_permitted(call)
    return call, draft, Caller(call.requester, call.conversation_id)


async def _check_again(draft: Draft, call: Call, caller: Caller) -> None:
    if draft.tool and draft.tool.effect != "write":
        draft.refusal = f"{call.tool} is no longer a write."
    if not draft.refusal:
        check_arguments(draft, json.dumps(call.arguments, ensure_ascii=False))
    if not draft.refusal:
        await add_preview(draft, caller)


async def _run(tool: Tool, call: Call, lease: UUID, context: ToolContext) -> None:
    seconds = tool.timeout or conf.write_seconds
    with telemetry.tool_span(call) as span:
        attempt: asyncio.Future[Any]
        if tool.atomic:
            deadline = time.monotonic() + seconds
            attempt = in_own_pool(tool.name, lambda: _atomic(tool, call, lease, context, deadline))
        else:
            attempt = asyncio.create_task(_outside(tool, call, context))
        # A write is never cancelled: halfway is the worst place to leave it.
        done, _ = await asyncio.wait([attempt], timeout=seconds)
        outcome = attempt.result() if done else invoking.timed_out(seconds)
        if outcome and outcome.state != State.SUCCEEDED:
            telemetry.mark_failed(span, "tool_error")
    if outcome:
        await _record(call, lease, outcome)
    if not done and not tool.atomic:
        _late.add(waiter := asyncio.create_task(_record_late(attempt, call, lease)))
        waiter.add_done_callback(_late.discard)


async def _outside(tool: Tool, call: Call, context: ToolContext) -> Outcome:
    """One attempt at a write whose effect is outside our database."""
    failed_reads = set()

    async def call_read(name: str, arguments: dict[str, Any]) -> Any:
        try:
            return await context.acall(name, **arguments)
        except ToolError as error:
            failed_reads.add(invoking.failure(tool, call.arguments, error).text)
            raise

    watched = replace(context, _call_read=call_read)
    outcome = await invoking.invoke(tool, tool.run, watched, call.arguments, invoking.write_result)
    # A read's "nothing happened" says nothing of what the write had done before it asked.
    if outcome.state == State.FAILED and outcome.text in failed_reads:
        return replace(outcome, state=State.UNKNOWN)
    return outcome


def _atomic(
    tool: Tool, call: Call, lease: UUID, context: ToolContext, deadline: float
) -> Outcome | None:
    """None if there is nothing more to record."""

    def run() -> Outcome:
        value = tool.run.invoke(replace(context, _call_read=_no_chain), call.arguments)
        if inspect.isawaitable(value):
            raise TypeError("An atomic tool cannot be async.")
        if time.monotonic() > deadline:
            raise TimeoutError("The tool passed its timeout.")
        return invoking.write_result(tool, value)

    try:
        writes.run_atomically(call, lease, run)
    except LeaseLost:
        return None
    except (Exception, SystemExit) as error:
        return invoking.failure(tool, call.arguments, error)
    return None


def _no_chain(name: str, arguments: Any) -> NoReturn:
    raise RuntimeError("An atomic tool holds the database, so it cannot use ctx.call.")


# Nothing else knows this outcome, so it waits out a database restart.
@retry(
    retry=retry_if_exception_type((OperationalError, InterfaceError)),
    wait=wait_exponential(0.2, max=5),
    stop=stop_after_delay(RECORDING_SECONDS),
)
async def _record(call: Call, lease: UUID, outcome: Outcome) -> None:
    await in_database(writes.finish_write, call, lease, outcome)


async def _record_late(attempt: "asyncio.Future[Outcome]", call: Call, lease: UUID) -> None:
    await _record(call, lease, await attempt)
