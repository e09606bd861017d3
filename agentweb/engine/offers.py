"""Which assistant answers, and which tools a step is offered. Neither is authorisation."""

import json
from collections.abc import Sequence
from contextlib import suppress

from agentweb.actions.steps import Begun, assign_assistant
from agentweb.engine.ranking import in_routing, index_of
from agentweb.engine.threads import in_background, in_database
from agentweb.models import Assistant, Message
from agentweb.routing import BEST, OFFER_ALL_UP_TO, add_found, choose_tools

REMEMBERED_TURNS = 3


async def settle_assistant(step: Begun) -> None:
    """Pick one for a conversation that has none, or has one that its owner may no longer use."""
    if not step.catalogue.assistants or not _opens_turn(step):
        return
    hers = await in_background(step.catalogue.assistants_of, step.user)
    if step.assistant in hers:
        return
    best = await in_routing(_best_assistant, step, hers) if hers[1:] else next(iter(hers), None)
    if best != step.assistant:
        await in_database(assign_assistant, step, best)


async def offer_for(step: Begun, usable: frozenset[str], room: int) -> list[str]:
    if len(usable) <= OFFER_ALL_UP_TO:
        return sorted(usable)
    previous = [name for name in step.conversation.offered if name in usable]
    if _opens_turn(step) or not previous:
        return await in_routing(_route, step, usable, previous, room)
    called = _called(step, _turns(step.history)[0])
    pinned = [name for name in previous if step.catalogue.listings[name].entry.pinned]
    found = [name for name in [*called, *_just_found(step)] if name in usable]
    offered = add_found(previous, found, keep={*called, *pinned})
    return _fit(offered, room, needed=[*pinned, *found])


def _opens_turn(step: Begun) -> bool:
    """No step has answered the message yet, though some may have failed or been interrupted."""
    last = next(each for each in reversed(step.history) if each.role != Message.Role.NOTICE)
    return last.role == Message.Role.USER


def _route(step: Begun, usable: frozenset[str], previous: list[str], room: int) -> list[str]:
    present, *earlier = _turns(step.history)
    index = index_of(step.catalogue)
    offered = choose_tools(
        index,
        present[0].text,
        usable,
        previous=previous,
        recent=[name for turn in earlier for name in _called(step, turn)],
        earlier_texts=[turn[0].text for turn in earlier],
    )
    if len(offered) <= room:
        return offered
    pinned = [name for name in offered if index.documents[name].pinned]
    best = [match.name for match in index.rank(present[0].text, usable, BEST)]
    return _fit(offered, room, needed=[*pinned, *best])


def _fit(offered: list[str], room: int, *, needed: list[str]) -> list[str]:
    """`read_more` takes a place. The last tool is the newest, so it may be the one most needed."""
    kept = list(dict.fromkeys(name for name in [*needed, *offered] if name in offered))[:room]
    return [name for name in offered if name in kept]


def _best_assistant(step: Begun, hers: Sequence[Assistant]) -> Assistant:
    text, catalogue = _turns(step.history)[0][0].text, step.catalogue
    ranked = index_of(catalogue).rank(text, catalogue.usable(step.access), BEST)

    def fit(assistant: Assistant) -> tuple[list[bool], int]:
        """It has the best-ranked tools. Among equals, the specialist; with no clue, the widest."""
        tools = catalogue.usable(step.access, assistant)
        best = [match.name in tools for match in ranked if match.score >= ranked[0].score / 2]
        return best, -len(tools) if ranked else len(tools)

    return max(hers, key=fit)


def _turns(history: Sequence[Message]) -> list[Sequence[Message]]:
    """The present turn and those remembered, newest first."""
    starts = [index for index, message in enumerate(history) if message.role == Message.Role.USER]
    starts = starts[-REMEMBERED_TURNS - 1 :]
    return [history[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)][::-1]


def _called(step: Begun, turn: Sequence[Message]) -> list[str]:
    listed = step.catalogue.by_wire_name
    names = [call["name"] for message in reversed(turn) for call in message.data.get("calls", ())]
    return [listed[name].tool.name for name in names if name in listed]


def _just_found(step: Begun) -> list[str]:
    """What the last step's searches found. The transcript has it, even after a long wait."""
    turn = _turns(step.history)[0]
    steps = [each.data["calls"] for each in turn if "calls" in each.data]
    searches = {
        call["id"] for last in steps[-1:] for call in last if call["name"] == "search_tools"
    }
    listed, found = step.catalogue.by_wire_name, []
    for result in (result for message in turn for result in message.data.get("results", ())):
        if result["call_id"] in searches:
            with suppress(ValueError):  # A failed search is a sentence.
                found += [tool["name"] for tool in json.loads(result["text"])["tools"]]
    return [listed[name].tool.name for name in found if name in listed]
