"""A real server, with JSON logs and an OTLP collector on loopback, from its start to SIGTERM."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from django.core.exceptions import ImproperlyConfigured

from agentweb.engine import telemetry
from tests.support.model import ScriptedModel, calls, says, together
from tests.support.site import Site

otlp = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
TOOLS = '''
import os
from agentweb import tool

@tool(effect="read", domain="bank")
def balance(account: str) -> str:
    """Return an account's balance."""
    raise RuntimeError(f"The bank refused {os.environ['BANK_API_KEY']}")

@tool(domain="bank", sensitive=["card"])
def pay(card: str, note: str) -> str:
    """Pay by card."""
    return "private result"
'''
CARD, KEY = "4111111111111111", "Zq8vN2xLw7Rt5Yk1"


@pytest.fixture(scope="module")
def run():
    exports = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            exports.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    collector, model = HTTPServer(("127.0.0.1", 0), Collector), ScriptedModel().start()
    threading.Thread(target=collector.serve_forever, args=[0.01], daemon=True).start()
    env = {
        "AGENTWEB_LOG_FORMAT": "json",
        "BANK_API_KEY": KEY,
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
        # So long that only the flush at shutdown can send anything.
        "OTEL_BSP_SCHEDULE_DELAY": "600000",
    }
    both = together(calls("balance", account="A1"), calls("pay", card=CARD, note=f"With {CARD}"))
    model.script(both, says("private answer"))
    with Site(model, tools=TOOLS, env=env) as site:
        agent, approver = site.people(agent={"use": "domain:bank"}, approver={"approve": "*"})
        processes = [site.serve(), *([site.worker()] if site.is_clustered else [])]
        chat = agent.chat()
        chat.send("private question")
        approver.wait_for(approver.approve(chat.only_request()), "succeeded")
        chat.settled()
        assert [process.terminate() for process in processes] == [0] * len(processes)
        output = "".join(process.output for process in processes)
    model.stop()
    collector.shutdown()
    collector.server_close()
    lines = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return SimpleNamespace(output=output, lines=lines, exports=exports, chat=chat)


def events(run, kind):
    return [line for line in run.lines if line.get("event") == kind]


def test_each_call_is_logged_once_as_it_ends(run):
    read, write = sorted(events(run, "call"), key=lambda line: line["tool"])

    assert (read["state"], read["arguments"]) == ("failed", {"account": "A1"})
    assert write["state"] == "succeeded"
    assert write["arguments"] == {"card": "•••", "note": "With •••"}
    assert write["conversation"] == run.chat.id and write["duration_ms"] >= 0


def test_each_step_is_logged_with_its_offer_choice_and_cost(run):
    first, last = sorted(events(run, "step"), key=lambda line: line["time"])

    assert {"balance", "pay"} <= set(first["offered"])
    assert (first["chosen"], first["missed"], last["chosen"]) == (["balance", "pay"], [], [])
    assert last["input_tokens"] > 0 and last["duration_ms"] >= last["first_token_ms"] >= 0


def test_an_error_is_visible_and_nothing_secret_is(run):
    [error] = [line for line in run.lines if line["level"] == "error"]

    assert "The bank refused [redacted]" in error["message"] and error["reference"]
    assert not [text for text in (KEY, CARD, "private") if text in run.output]


def test_spans_are_flushed_at_shutdown_and_follow_the_conventions(run):
    resources = [
        each
        for export in run.exports
        for each in otlp.ExportTraceServiceRequest.FromString(export).resource_spans
    ]
    spans = [span for each in resources for scope in each.scope_spans for span in scope.spans]
    names = {span.span_id: span.name for span in spans}
    found = {span.name: span for span in spans}

    def attributes(holder):
        return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in holder.attributes}

    assert {(names.get(span.parent_span_id), span.name) for span in spans} == {
        (None, "invoke_agent agentweb"),
        ("invoke_agent agentweb", "step"),
        ("step", "chat scripted"),
        ("step", "execute_tool balance"),
        (None, "execute_tool pay"),
    }
    assert attributes(resources[0].resource)["service.name"] == "agentweb"
    assert attributes(found["chat scripted"])["gen_ai.usage.input_tokens"] > 0
    assert attributes(found["execute_tool balance"])["error.type"] == "tool_error"
    assert attributes(found["execute_tool pay"])["gen_ai.conversation.id"] == run.chat.id
    assert not [text for text in (KEY, CARD, "private") if text.encode() in b"".join(run.exports)]


def test_what_is_off_is_not_imported():
    source = "import sys, agentweb.engine.jobs, agentweb.project.urls; print(*sys.modules)"
    with Site(migrated=False) as site:
        imported = {name.partition(".")[0] for name in site.python(source).split()}

    assert "agentweb" in imported
    assert not imported & {"opentelemetry", "prometheus_client", "apprise", "allauth"}


@pytest.mark.parametrize(
    ("variable", "value"),
    [("OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:4318"), ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")],
)
def test_an_export_that_cannot_work_is_refused(monkeypatch, variable, value):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    monkeypatch.setenv(variable, value)

    with pytest.raises(ImproperlyConfigured, match=variable):
        telemetry.export_if_configured()
