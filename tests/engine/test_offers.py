import asyncio
import threading

import pytest

from agentweb import tool
from agentweb.actions.catalogue import correct_choice, reword_tool
from agentweb.engine import offers, ranking, threads
from agentweb.engine.catalogue import sync_declared
from agentweb.models import Assistant, Conversation, Step, ToolEntry
from tests.support.model import calls, fails, says
from tests.support.people import until

SUBJECTS = {
    "finance": "invoice payment ledger tax budget payroll expense dividend loan currency",
    "people": "holiday contract candidate interview training badge pension review desk roster",
    "it": "laptop password printer firewall server licence backup router monitor keyboard",
    "travel": "flight hotel visa taxi train ferry luggage passport airport insurance",
}


@pytest.fixture
def many_tools(db):
    for domain, subjects in SUBJECTS.items():
        for subject in subjects.split():

            def find() -> str:
                return "Found."

            declare = tool(
                effect="read",
                domain=domain,
                name=f"find_{subject}",
                description=f"Find a {subject}.",
            )
            declare(find)
    sync_declared()


@pytest.fixture(autouse=True)
def _answers(model):
    model.respond_with(lambda request: says("Ok."))


def offered_for(model, chat, text):
    chat.send(text)
    return model.requests[-1].tools


def test_a_few_tools_are_all_offered_and_only_if_granted(model, person, many_tools):
    chat = person("ann", use="domain:it", deny="find_password").chat()

    expected = {f"find_{subject}" for subject in SUBJECTS["it"].split()} - {"find_password"}
    assert set(offered_for(model, chat, "Hello")) == expected


def test_many_tools_are_ranked_and_a_follow_up_keeps_them(model, chat, many_tools):
    ToolEntry.objects.filter(name="find_desk").update(pinned=True)
    ToolEntry.objects.get(name="find_desk").save()
    model.script(calls("find_ferry"))

    first = offered_for(model, chat, "I need a ferry, and where is my invoice?")
    second = offered_for(model, chat, "And the next one?")

    assert {"search_tools", "find_ferry", "find_invoice", "find_desk"} <= set(first)
    assert model.requests[0].tools == first
    assert "find_ferry" in second
    assert max(len(request.tools) for request in model.requests) <= 20


def test_a_search_adds_what_it_finds_among_granted_tools(model, person, many_tools):
    chat = person("ann", use="*", deny="find_visa").chat()
    model.script(calls("search_tools", query="passport or visa"), calls("find_passport"))

    chat.send("My invoice, please")

    assert "find_passport" not in model.requests[0].tools
    assert "find_passport" in model.requests[1].tools
    assert "find_visa" not in str(model.requests[-1].body)
    assert not any(step.missed for step in Step.objects.all())


def test_a_granted_tool_that_was_not_offered_runs_and_is_a_miss(model, chat, many_tools):
    model.script(calls("find_passport"))

    chat.send("My invoice, please")

    assert chat.states() == ["succeeded"]
    assert Step.objects.earliest("created_at").missed == ["find_passport"]


def test_a_correction_teaches_the_ranking_without_showing_its_text(model, person, many_tools):
    ann, bob = person("ann", use="*"), person("bob", use="*")
    assert "find_visa" not in offered_for(model, ann.chat(), "Schengen paperwork for Zorblax")

    correct_choice(Step.objects.get(), "find_visa", actor=bob.user)

    assert "find_visa" in offered_for(model, bob.chat(), "Schengen paperwork")
    assert "Zorblax" not in str(model.requests[-1].body)


def test_rewording_and_switching_off_need_no_restart(model, person, many_tools):
    chat = person("ann", use="domain:it").chat()
    chat.send()
    reword_tool(ToolEntry.objects.get(name="find_laptop"), {"use_when": "It is lost."}, actor=None)
    printer = ToolEntry.objects.get(name="find_printer")
    printer.enabled = False
    printer.save()
    model.script(calls("find_printer"))

    assert "find_printer" not in offered_for(model, chat, "Print")
    assert "switched off" in model.last_results()[0].text
    assert "Use when: It is lost." in str(model.requests[-1].body)


def test_an_assistant_narrows_grants_and_never_widens_them(model, person, many_tools):
    Assistant.objects.create(
        name="Trips",
        instructions="Be brisk.",
        model="anthropic:scripted",
        scopes=["find_taxi", "find_hotel"],
    )
    chat = person("ann", use=["find_taxi", "find_tax"]).chat(assistant="Trips")
    model.script(calls("find_tax"), calls("find_hotel"))

    assert offered_for(model, chat, "Go") == ["find_taxi"]
    assert chat.states() == ["refused", "refused"]
    assert "Be brisk." in model.requests[0].system
    assert model.requests[0].protocol == "anthropic"


def test_the_router_picks_among_the_users_own_assistants(model, agent, group, many_tools):
    Assistant.objects.create(name="All", scopes=["*"])
    Assistant.objects.create(name="Money", scopes=["domain:finance"])
    Assistant.objects.create(name="Trips", scopes=["domain:travel"])
    Assistant.objects.create(name="Private", scopes=["find_hotel"]).groups.add(group("board"))

    def picked_for(text):
        chat = agent.chat()
        chat.send(text)
        return Conversation.objects.get(pk=chat.id).assistant.name

    assert picked_for("A hotel, please") == "Trips"
    assert picked_for("My payroll") == "Money"
    assert picked_for("A hotel and my payroll") == "All"
    assert picked_for("Hello") == "All"
    assert agent.post("conversations", assistant="Private").status_code == 422


def test_a_retry_is_offered_the_tools_for_its_own_message(model, chat, many_tools):
    assert "find_passport" not in offered_for(model, chat, "My invoice, please")
    model.script(fails(400))
    chat.send("Where is my passport?")

    chat.retry()

    assert "find_passport" in model.requests[-1].tools


def test_a_slow_embedder_holds_up_no_page_and_no_other_turn(model, agent, many_tools, monkeypatch):
    entered, over = threading.Event(), threading.Event()

    class Slow:
        name = "slow"

        def __getattr__(self, name):
            entered.set()
            over.wait(30)
            raise OSError("No answer.")

    monkeypatch.setattr(ranking, "embedder", Slow)
    first = agent.chat()
    try:
        first.post("My invoice, please")
        assert entered.wait(20)
        assert "find_passport" in offered_for(model, agent.chat(), "My passport, please")
    finally:
        over.set()
    assert first.last_answer() == "Ok."


def test_slow_ranking_leaves_the_threads_that_draw_pages_free(
    server, agent, many_tools, monkeypatch
):
    ranking_now, over = [], threading.Event()

    def choose_slowly(*args, **kwargs):
        ranking_now.append(True)
        over.wait(30)
        return []

    async def draw():
        return await asyncio.wait_for(threads.in_background(lambda: "Drawn."), 5)

    monkeypatch.setattr(offers, "choose_tools", choose_slowly)
    chats = [agent.chat() for _ in range(threads.BACKGROUND_THREADS)]
    try:
        for chat in chats:
            chat.post("My invoice, please")
        until(lambda: len(ranking_now) == len(chats))
        assert server.run(draw()) == "Drawn."
    finally:
        over.set()
    assert [chat.last_answer() for chat in chats] == ["Ok."] * len(chats)


@pytest.mark.parametrize("by", ["search", "message"])
def test_read_more_does_not_take_the_place_of_a_needed_tool(by, model, chat, many_tools, configure):
    configure(result_characters=500)

    @tool(effect="read", domain="test")
    def dump() -> str:
        return "x" * 1000

    chat.send(SUBJECTS["finance"])
    chat.send(SUBJECTS["people"])
    model.script(calls("dump"))
    full = offered_for(model, chat, SUBJECTS["it"])
    assert len(full) == 20 and "read_more" in full and "find_passport" not in full

    if by == "search":
        model.script(calls("search_tools", query="passport"))
    offered = offered_for(model, chat, SUBJECTS["it"] if by == "search" else "passport")

    assert "find_passport" in offered and len(offered) == 20
