"""Runs a tool's code once. Whatever it raises, only a reference reaches the model or a page."""

import asyncio
import inspect
import logging
import secrets
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from agentweb.actions.calls import Outcome, stored_text
from agentweb.engine.threads import in_own_pool
from agentweb.models import State
from agentweb.policy.masking import Secrets, mask
from agentweb.toolkit.context import ToolContext, ToolError
from agentweb.toolkit.definition import Arguments, Handler, Tool
from agentweb.toolkit.values import storable, to_data, to_text

logger = logging.getLogger(__name__)
# Of the tool that runs now, and of those that reached it through `ctx.call`.
sensitive_values = ContextVar[Secrets | None]("sensitive_values", default=None)
# The loop keeps no task alive, and nothing else waits for one that ignores its cancellation.
_attempts: set[asyncio.Task[Outcome]] = set()


def log_exception(error: BaseException, during: str, sensitive: Secrets | None = None) -> str:
    """Return the reference by which an administrator finds it in the log."""
    reference = secrets.token_hex(4)
    trace = mask(
        "".join(traceback.format_exception(error)), sensitive or sensitive_values.get() or {}
    )
    logger.error("Error %s in %s\n%s", reference, during, trace, extra={"reference": reference})
    return reference


async def invoke_within(
    seconds: float,
    tool: Tool,
    handler: Handler,
    context: ToolContext,
    arguments: Arguments,
    finish: Callable[[Tool, Any], Outcome],
) -> Outcome:
    """For reads and previews: on a timeout or Stop it returns, whether or not their code does."""

    async def call_read(name: str, given: Arguments) -> Any:
        if attempt.done() or attempt.cancelling():
            raise ToolError("This call has ended, so it can start no more reads.")
        return await context.acall(name, **given)

    guarded = replace(context, _call_read=call_read)
    _attempts.add(attempt := asyncio.create_task(invoke(tool, handler, guarded, arguments, finish)))
    attempt.add_done_callback(_attempts.discard)
    try:
        await asyncio.wait([attempt], timeout=seconds)
    finally:
        is_late = attempt.cancel()
    if attempt.cancelled():
        return failure(tool, arguments, RuntimeError("The tool cancelled its own task."))
    return timed_out(seconds) if is_late else attempt.result()


async def invoke(
    tool: Tool,
    handler: Handler,
    context: ToolContext,
    arguments: Arguments,
    finish: Callable[[Tool, Any], Outcome],
) -> Outcome:
    """`FAILED` is a `ToolError`, and `UNKNOWN` any other exception. Give it a task of its own."""
    sensitive_values.set(_with_sensitive_values(tool, arguments))

    def in_thread() -> Any:
        try:
            value = handler.invoke(context, arguments)
            # Finished here, since a queryset or a lazy relation needs a sync thread.
            return value if inspect.isawaitable(value) else finish(tool, value)
        except StopIteration as error:
            # A future cannot carry this one, and would never end.
            raise RuntimeError("The tool raised StopIteration.") from error

    try:
        if handler.is_async:
            ended = handler.invoke(context, arguments)
        else:
            ended = await in_own_pool(tool.name, in_thread)
        # A plain function may wrap an async one.
        return finish(tool, await ended) if inspect.isawaitable(ended) else ended
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        return failure(tool, arguments, error)


def failure(tool: Tool, arguments: Arguments, error: BaseException) -> Outcome:
    if isinstance(error, ToolError):
        return Outcome(State.FAILED, stored_text(storable(str(error))))
    reference = log_exception(error, f"tool {tool.name}", _with_sensitive_values(tool, arguments))
    return Outcome(State.UNKNOWN, f"The tool met an unexpected error (reference {reference}).")


def timed_out(seconds: float) -> Outcome:
    return Outcome(State.UNKNOWN, f"The tool timed out after {seconds:g} seconds.")


def read_result(tool: Tool, value: Any) -> Outcome:
    if tool.check_result:
        tool.check_result(value)
    data = to_data(value)
    return Outcome(State.SUCCEEDED, stored_text(to_text(data)), data)


def write_result(tool: Tool, value: Any) -> Outcome:
    """The write has happened, whatever it returned."""
    try:
        text = "" if value is None else to_text(to_data(value))
    except Exception as error:
        reference = log_exception(error, f"the result of {tool.name}")
        text = f"It succeeded, but its result could not be read (reference {reference})."
    return Outcome(State.SUCCEEDED, stored_text(text))


def _with_sensitive_values(tool: Tool, arguments: Arguments) -> Secrets:
    known = sensitive_values.get() or {}
    own = {name: [*known.get(name, ()), arguments.get(name)] for name in tool.sensitive}
    return {**known, **own}
