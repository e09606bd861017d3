"""OpenTelemetry spans under the GenAI conventions. They hold no message, argument or result."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured

from agentweb.models import Call, Step

if TYPE_CHECKING:
    from opentelemetry.trace import Span

PROVIDERS = {"openai-chat": "openai"}
NEEDS_EXTRA = "needs an extra: pip install '.[telemetry]'"


def export_if_configured() -> None:
    """Send spans over OTLP, as the standard variables say, unless something else already does."""
    variable, endpoint = _exporter_option("ENDPOINT")
    exporters = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if endpoint else "")
    is_disabled = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    if "otlp" not in exporters or is_disabled or _is_tracing():
        return
    if endpoint and not endpoint.lower().startswith(("http://", "https://")):
        raise ImproperlyConfigured(f"{variable}: give an address such as http://localhost:4318")
    protocol_variable, protocol = _exporter_option("PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        raise ImproperlyConfigured(f"{protocol_variable}: only http/protobuf is supported")
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise ImproperlyConfigured(f"{variable} {NEEDS_EXTRA}") from None

    resource = Resource.create({"service.name": "agentweb"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=True)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def _exporter_option(name: str) -> tuple[str, str]:
    variable = f"OTEL_EXPORTER_OTLP_TRACES_{name}"
    if not os.environ.get(variable):
        variable = f"OTEL_EXPORTER_OTLP_{name}"
    return variable, os.environ.get(variable, "").strip()


def _is_tracing() -> bool:
    # Nobody can have set a provider without importing the library, so we need not import it.
    provider = getattr(sys.modules.get("opentelemetry.trace"), "get_tracer_provider", None)
    return provider is not None and type(provider()).__name__ != "ProxyTracerProvider"


@contextmanager
def _span(name: str, attributes: dict[str, Any], kind: str = "INTERNAL") -> Iterator["Span | None"]:
    if not _is_tracing():
        yield None
        return
    from opentelemetry import trace

    with trace.get_tracer("agentweb").start_as_current_span(
        name,
        kind=trace.SpanKind[kind],
        attributes=attributes,
        # An exception's text may hold a customer's data.
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        yield span


def mark_failed(span: "Span | None", kind: str) -> None:
    if span is not None:
        from opentelemetry.trace import StatusCode

        span.set_attribute("error.type", kind)
        span.set_status(StatusCode.ERROR)


def turn_span(conversation_id: Any) -> Any:
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "agentweb",
        "gen_ai.conversation.id": str(conversation_id),
    }
    return _span("invoke_agent agentweb", attributes)


def step_span(step: Step) -> Any:
    return _span("step", {"agentweb.step.id": str(step.pk), "agentweb.turn.id": str(step.turn)})


@contextmanager
def model_span(step: Step) -> Iterator["Span | None"]:
    """Reads the step's usage as it ends."""
    protocol, _, model = step.model.partition(":")
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": PROVIDERS.get(protocol, protocol),
        "gen_ai.request.model": model or protocol,
    }
    with _span(f"chat {model or protocol}", attributes, kind="CLIENT") as span:
        try:
            yield span
        finally:
            if span is not None:
                span.set_attribute("gen_ai.usage.input_tokens", step.input_tokens)
                span.set_attribute("gen_ai.usage.cache_read.input_tokens", step.cached_tokens)
                span.set_attribute("gen_ai.usage.output_tokens", step.output_tokens)


def tool_span(call: Call) -> Any:
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.tool,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": str(call.pk),
        "gen_ai.conversation.id": str(call.conversation_id),
        "agentweb.tool.effect": call.effect,
    }
    return _span(f"execute_tool {call.tool}", attributes)
