"""OpenTelemetry spans under the GenAI conventions. They hold no message, argument or result."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace

from agentweb.models import Call, Step

PROVIDERS = {"openai-chat": "openai"}
_tracer = trace.get_tracer("agentweb")


@contextmanager
def _span(name: str, attributes: dict[str, Any], **options: Any) -> Iterator[trace.Span]:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        yield trace.INVALID_SPAN
        return
    # An exception's text may hold a customer's data.
    options |= {"record_exception": False, "set_status_on_exception": False}
    with _tracer.start_as_current_span(name, attributes=attributes, **options) as span:
        yield span


def mark_failed(span: trace.Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(trace.StatusCode.ERROR)


def turn_span(conversation_id: Any) -> Any:
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.conversation.id": str(conversation_id),
    }
    return _span("invoke_agent", attributes)


def step_span(step: Step) -> Any:
    return _span("step", {"agentweb.step.id": str(step.pk), "agentweb.turn.id": str(step.turn)})


@contextmanager
def model_span(step: Step) -> Iterator[trace.Span]:
    """Reads the step's usage as it ends."""
    protocol, _, model = step.model.partition(":")
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": PROVIDERS.get(protocol, protocol),
        "gen_ai.request.model": model or protocol,
    }
    with _span(f"chat {model or protocol}", attributes, kind=trace.SpanKind.CLIENT) as span:
        try:
            yield span
        finally:
            span.set_attribute("gen_ai.usage.input_tokens", step.input_tokens)
            span.set_attribute("gen_ai.usage.cache_read.input_tokens", step.cached_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", step.output_tokens)


def tool_span(call: Call) -> Any:
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.tool,
        "gen_ai.tool.call.id": str(call.pk),
        "gen_ai.conversation.id": str(call.conversation_id),
        "agentweb.tool.effect": call.effect,
    }
    return _span(f"execute_tool {call.tool}", attributes)
