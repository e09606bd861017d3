import threading
from datetime import timedelta
from uuid import uuid4

import httpx2
import pytest
from django.utils import timezone

from agentweb import tool
from agentweb.models import ApiToken
from tests.support.model import calls, held, says, together
from tests.support.people import Person


def test_it_is_working_from_the_moment_a_message_is_accepted(model, chat):
    model.script(held(says("Soon."), threading.Event()))

    assert chat.read()["status"] == "idle"
    assert chat.post("Hello").status_code == 202
    assert chat.read()["status"] == "working"


def test_a_repeated_client_id_starts_nothing_new(model, chat):
    model.script(says("Once."))

    first, second = (chat.post("Hello", client_id="abc") for _ in range(2))

    assert (first.status_code, second.status_code) == (202, 202)
    assert first.json() == second.json()
    assert [each["text"] for each in chat.settled()["messages"]] == ["Hello", "Once."]


def test_someone_elses_conversation_is_absent_even_to_an_administrator(chat, person):
    other = person("root", admin=True, use="*", approve="*")

    for conversation in (chat.id, uuid4(), "nonsense"):
        path = f"conversations/{conversation}"
        answers = [
            other.get(path),
            other.post(f"{path}/messages", text="x"),
            other.post(f"{path}/stop"),
        ]
        assert [answer.status_code for answer in answers] == [404] * 3
        assert all(answer.json()["detail"] for answer in answers)


def test_only_a_valid_token_signs_in(server, agent):
    assert httpx2.post(f"{server.url}/api/conversations", json={}).status_code == 401
    assert Person(server.url, "aw_wrong").post("conversations").status_code == 401
    assert agent.post("conversations").status_code == 201

    ApiToken.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert agent.post("conversations").status_code == 401


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"text": "  "}', 422, "empty"),
        ("{}", 422, "text"),
        ('{"text": 5}', 422, "text"),
        ('{"text": "a", "colour": "red"}', 422, "colour"),
        ('{"text": "a", "text": "b"}', 422, "JSON"),
        ('{"text": ', 422, "JSON"),
        ("[]", 422, "not a JSON object"),
        ("[" * 100_000, 422, "JSON"),
        (b"\xff\xfe", 422, "JSON"),
        ('{"text": "%s"}' % ("x" * 100_001), 413, "100,000"),
        ('{"text": "%s"}' % ("x" * 4_000_000), 413, ""),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_message_is_refused_with_its_cause(body, status, cause, agent, chat):
    answer = agent.request("POST", f"conversations/{chat.id}/messages", content=body)

    assert answer.status_code == status
    assert cause in answer.json()["detail"]
    assert chat.read()["messages"] == []


def test_the_longest_message_is_accepted(model, chat):
    model.script(says("Read."))

    assert chat.send("😀" * 100_000)["messages"][0]["text"] == "😀" * 100_000


def test_the_rate_limit_counts_all_of_one_users_conversations(model, agent, person, configure):
    configure(messages_per_minute=2)
    model.respond_with(lambda request: says("Ok."))

    answers = [agent.chat().post("Hello") for _ in range(3)]

    assert [answer.status_code for answer in answers] == [202, 202, 429]
    assert "2 messages a minute" in answers[2].json()["detail"]
    assert person("bob").chat().post("Hello").status_code == 202


def test_openapi_describes_every_route(server):
    paths = httpx2.get(f"{server.url}/api/openapi.json").json()["paths"]

    assert {"/api/conversations", "/api/tool-calls/{call_id}/settle"} <= paths.keys()
    assert not any(path.endswith("/") for path in paths)


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("POST", "conversations/", 404, "trailing slash"),
        ("GET", "nothing", 404, "no such path"),
        ("POST", "", 404, "no such path"),
        ("GET", "conversations", 405, "only POST"),
        ("DELETE", "tool-calls", 405, "only GET"),
    ],
)
def test_a_wrong_path_or_method_is_refused_with_its_cause(method, path, status, cause, agent):
    answer = agent.request(method, path)

    assert answer.status_code == status
    assert cause in answer.json()["detail"]


@pytest.fixture
def pay_and_peek():
    @tool(domain="bank")
    def pay() -> str:
        """Pay."""
        return "Paid."

    @tool(effect="read", domain="bank")
    def peek() -> str:
        """Look."""
        return "Seen."


def test_calls_are_listed_as_the_model_made_them(model, chat, pay_and_peek):
    model.script(calls("peek"), together(calls("pay"), calls("absent"), calls("peek")))

    listed = chat.send("Go")["tool_calls"]

    assert [call["tool"] for call in listed] == ["peek", "pay", "absent", "peek"]


def test_a_late_ending_is_told_in_words_for_people(model, chat, approver, pay_and_peek):
    model.script(calls("pay"), says("Still waiting."), says("Done."))
    (request,) = chat.send("Pay")["tool_calls"]
    chat.send("Well?")

    approver.post(f"tool-calls/{request['id']}/approve", revision=1)
    chat.settled()

    title = request["preview"]["title"]
    assert chat.texts("notice") == [f"An earlier request has ended as succeeded: {title}"]
