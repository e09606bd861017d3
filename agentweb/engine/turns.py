"""The job that advances a conversation: ask the model, run its reads, and again."""

import asyncio
import os
import time
from contextlib import suppress
from uuid import UUID

from django.db import InterfaceError, OperationalError

from agentweb.actions import notes, steps
from agentweb.actions.steps import Begun, LeaseLost
from agentweb.actions.transcript import estimate_tokens
from agentweb.conf import conf
from agentweb.engine import offers, prompt, telemetry
from agentweb.engine.builtins import builtins
from agentweb.engine.invoking import log_exception
from agentweb.engine.leases import new_lease
from agentweb.engine.relay import Relay
from agentweb.engine.step_calls import StepCalls
from agentweb.engine.threads import in_background, in_database
from agentweb.llm.connect import choose_model, open_model
from agentweb.llm.transcript import Model, Prompt, ProviderError, Response, Results, Usage
from agentweb.routing import MOST_OFFERED, OFFER_ALL_UP_TO
from agentweb.toolkit.values import storable

MOST_TOOLS = MOST_OFFERED + 1
models: dict[str, Model] = {}


class NoModel(Exception):
    pass


async def advance_conversation(conversation_id: str, step: Begun | None = None) -> None:
    """`step` is the turn's first, if the turn has been claimed for this job."""
    holding = new_lease(step.lease if step else None)
    with holding as lease, suppress(LeaseLost), telemetry.turn_span(conversation_id):
        step = step or await in_database(steps.claim_turn, UUID(conversation_id), lease)
        while step:
            with telemetry.step_span(step.record):
                step = await _run_step(step)


async def model_named(name: str) -> Model:
    if name not in models:
        try:
            choose_model(name or conf.model, os.environ)
            model = await in_background(
                open_model, name, options=conf.model_options, stall_seconds=conf.stall_seconds
            )
            models.setdefault(name, model)
        except ValueError as error:
            raise NoModel(error) from None
    return models[name]


async def close_models() -> None:
    while models:
        await models.popitem()[1].close()


async def _run_step(step: Begun) -> Begun | None:
    calls = StepCalls(step)
    relay = Relay(step.conversation.pk, step.message_id, calls.on_call)
    try:
        request, offered = await _prepare(step)
        response = await _ask(step, request, relay)
        if not response.message.calls and not response.message.text.strip():
            return await in_database(steps.fail_step, step, "", notes.EMPTY_ANSWER)
        following = await calls.record(response, offered)
        return await calls.finish() if response.message.calls else following
    except ProviderError as error:
        calls.cancel()
        return await in_database(steps.record_provider_failure, step, relay.text, error)
    except NoModel as error:
        return await in_database(steps.fail_step, step, "", notes.NO_MODEL, str(error))
    except (asyncio.CancelledError, LeaseLost):
        calls.cancel()
        await in_database(steps.record_stopped_step, step, relay.text)
        raise
    except (OperationalError, InterfaceError):
        raise  # Nothing can be recorded now. The sweep will hand the turn back.
    except Exception as error:
        calls.cancel()
        reference = log_exception(error, f"conversation {step.conversation.pk}")
        return await in_database(steps.fail_step, step, relay.text, notes.OUR_FAULT, reference)
    finally:
        calls.cancel()


async def _prepare(step: Begun) -> tuple[Prompt, list[str]]:
    started = time.monotonic()
    await offers.settle_assistant(step)
    usable = step.catalogue.usable(step.access, step.assistant)
    settling = time.monotonic() - started

    wanted = prompt.wanted_attachments(step)
    files = await in_background(prompt.load_attachments, wanted) if wanted else {}
    entries = prompt.entries_of(step, files)
    own = ["search_tools"] if len(usable) > OFFER_ALL_UP_TO else []
    results = (result for each in entries if isinstance(each, Results) for result in each.results)
    if any("call read_more with call_id" in result.text[-2000:] for result in results):
        own.append("read_more")

    started = time.monotonic()
    step.record.offered = offered = await offers.offer_for(step, usable, MOST_TOOLS - len(own))
    step.record.routing_ms = _ms(settling + time.monotonic() - started)
    listings = [
        *map(builtins().__getitem__, own),
        *map(step.catalogue.listings.__getitem__, offered),
    ]
    return Prompt(prompt.system_text(step), entries, [each.spec for each in listings]), offered


async def _ask(step: Begun, request: Prompt, relay: Relay) -> Response:
    record, usage, is_billed = step.record, Usage(), True
    model = await model_named(record.model)
    started = time.monotonic()
    with relay, telemetry.model_span(record) as span:
        try:
            async with asyncio.timeout(conf.response_seconds):
                response = await model.respond(request, relay)
            usage = response.usage
            return response
        except TimeoutError:
            telemetry.mark_failed(span, "stalled")
            detail = f"It had not finished after {conf.response_seconds:g} seconds."
            raise ProviderError("stalled", detail) from None
        except ProviderError as error:
            telemetry.mark_failed(span, error.kind)
            usage, is_billed = error.usage, bool(relay.first_token_at)
            raise
        finally:
            record.duration_ms = _ms(time.monotonic() - started)
            if relay.first_token_at:
                record.first_token_ms = _ms(relay.first_token_at - started)
            # Limits must hold for a stopped answer, and for a server that reports no usage.
            if is_billed and not usage.input_tokens:
                usage = _estimated_usage(step, relay)
            record.input_tokens, record.output_tokens = usage.input_tokens, usage.output_tokens
            record.cached_tokens = usage.cached_tokens


def _estimated_usage(step: Begun, relay: Relay) -> Usage:
    written = storable(relay.text + "".join(relay.unshown))
    return Usage(sum(message.tokens for message in step.history), 0, estimate_tokens(written))


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
