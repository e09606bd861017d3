"""Runs one read, with its timeout, retries and breaker, and the reads that tools chain."""

import asyncio
import json
from dataclasses import dataclass, replace
from itertools import count
from typing import Any
from uuid import UUID, uuid4

from tenacity import AsyncRetrying, retry_if_result, stop_after_attempt, wait_random_exponential

from agentweb.actions.calls import Outcome, end_chained_read, open_chained_read
from agentweb.actions.drafts import Draft
from agentweb.conf import conf
from agentweb.engine import invoking, telemetry
from agentweb.engine.breaker import breakers
from agentweb.engine.leases import new_lease
from agentweb.engine.threads import in_background, in_database
from agentweb.models import Call, State, User
from agentweb.policy.catalogue import current_catalogue
from agentweb.toolkit.context import ToolContext, ToolError
from agentweb.toolkit.definition import InvalidArguments, Tool
from agentweb.toolkit.values import parse_arguments, to_data

DEEPEST_CHAIN = 3
MOST_CHAINED_CALLS = 200


@dataclass(frozen=True)
class Caller:
    """For whom a tool runs, and how many tools deep."""

    user: User
    conversation_id: UUID
    depth: int = 0

    def context(self, call_id: UUID) -> ToolContext:
        """Make this on the server's event loop."""
        loop, made = asyncio.get_running_loop(), count(1)

        async def call_read(name: str, arguments: dict[str, Any]) -> Any:
            if self.depth >= DEEPEST_CHAIN or next(made) > MOST_CHAINED_CALLS:
                limits = f"{DEEPEST_CHAIN} deep and {MOST_CHAINED_CALLS} for a call"
                raise ToolError(f"Chained reads are limited to {limits}.")
            # A sync tool arrives here on a loop of its own.
            chained = _run_chained(replace(self, depth=self.depth + 1), call_id, name, arguments)
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(chained, loop))

        return ToolContext(self.user, str(self.conversation_id), str(call_id), call_read)


def check_arguments(draft: Draft, text: str) -> None:
    """Fill in a draft's arguments, or its refusal."""
    try:
        draft.arguments = parse_arguments(text)
        if draft.tool and not draft.refusal:
            draft.arguments = draft.tool.validate(draft.arguments)
    except InvalidArguments as error:
        draft.refusal = draft.refusal or f"The arguments are invalid: {str(error)[:2000]}"
    except Exception as error:
        assert draft.tool  # Only a tool's own validator can raise anything else.
        draft.refusal = invoking.failure(draft.tool, draft.arguments, error).text


async def run_read(tool: Tool, call: Call, caller: Caller) -> Outcome:
    breaker = breakers[tool.name]
    if not breaker.allows_call():
        return Outcome(State.FAILED, f"{tool.name} keeps failing, so it is paused for a while.")
    with telemetry.tool_span(call) as span:
        attempt = _retrying(tool).wraps(_attempt) if tool.retries else _attempt
        outcome = await attempt(tool, call, caller)
        if outcome.state != State.SUCCEEDED:
            telemetry.mark_failed(span, "tool_error")
    breaker.record(answered=outcome.state != State.UNKNOWN)
    return replace(outcome, state=State.FAILED) if outcome.state == State.UNKNOWN else outcome


async def _attempt(tool: Tool, call: Call, caller: Caller) -> Outcome:
    seconds, context = tool.timeout or conf.read_seconds, caller.context(call.pk)
    finish = invoking.read_result
    return await invoking.invoke_within(seconds, tool, tool.run, context, call.arguments, finish)


def _retrying(tool: Tool) -> AsyncRetrying:
    return AsyncRetrying(
        retry=retry_if_result(lambda outcome: outcome.state == State.UNKNOWN),
        stop=stop_after_attempt(tool.retries + 1),
        wait=wait_random_exponential(conf.retry_seconds / 2),
        retry_error_callback=lambda attempts: attempts.outcome and attempts.outcome.result(),
    )


async def _run_chained(caller: Caller, parent: UUID, name: str, arguments: dict[str, Any]) -> Any:
    listing = (await in_background(current_catalogue)).listings.get(name)
    draft = Draft(uuid4(), name, tool=listing.tool if listing else None)
    draft.inherited = invoking.sensitive_values.get() or {}
    if not draft.tool or draft.tool.effect != "read":
        draft.refusal = f"There is no read called {name}, and a tool may call only reads."
    check_arguments(draft, json.dumps(to_data(arguments)))

    with new_lease() as lease:
        opening = {"parent": parent, "lease": lease, "actor": caller.user}
        call = await in_database(open_chained_read, caller.conversation_id, draft, **opening)
        if call.state == State.REFUSED or not draft.tool:
            raise ToolError(call.result)
        outcome = Outcome(State.CANCELLED, "")
        try:
            outcome = await run_read(draft.tool, call, caller)
        finally:
            await asyncio.shield(in_database(end_chained_read, call, outcome))
    if outcome.state != State.SUCCEEDED:
        raise ToolError(f"{name}: {outcome.text}")
    return outcome.data
