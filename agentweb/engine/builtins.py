"""The engine's own two reads. They need no grant, since they show only what the user may see."""

from dataclasses import replace
from functools import cache
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field

from agentweb.actions.results import page_of
from agentweb.conf import conf
from agentweb.engine.ranking import index_of
from agentweb.models import Call, Conversation, ToolEntry
from agentweb.policy.access import access_of
from agentweb.policy.catalogue import Listing, current_catalogue
from agentweb.toolkit.context import ToolContext, ToolError
from agentweb.toolkit.decorator import Declared

MOST_FOUND = 8
# Room in a page for its own note, so that the page is not cut again.
NOTE_CHARACTERS = 150


def search_tools(ctx: ToolContext, query: str) -> dict[str, Any]:
    """Find more tools. You see only some of them, so search before you say that you cannot help.

    Args:
        query: What the tool should do, in a few words.
    """
    catalogue = current_catalogue()
    assistant = catalogue.assistant(Conversation.objects.get(pk=ctx.conversation_id).assistant_id)
    usable = catalogue.usable(access_of(ctx.user.pk), assistant)
    matches = index_of(catalogue).rank(query, usable, MOST_FOUND)
    specs = [catalogue.listings[match.name].spec for match in matches]
    return {"tools": [{"name": spec.name, "description": spec.description[:300]} for spec in specs]}


def read_more(ctx: ToolContext, call_id: UUID, offset: Annotated[int, Field(ge=0)] = 0) -> str:
    """Read on in a result that was cut.

    Args:
        call_id: As the note at the cut gives it.
        offset: The character to start at.
    """
    call = Call.objects.filter(conversation=UUID(ctx.conversation_id), pk=call_id).first()
    if call is None:
        raise ToolError("This conversation has no such call.")
    if offset >= len(call.result):
        raise ToolError(f"That result has only {len(call.result)} characters.")
    return page_of(call, offset, max(1, conf.result_characters - NOTE_CHARACTERS))


@cache
def builtins() -> dict[str, Listing]:
    # Built under another name, since a declaration may not take these.
    options = {"domain": "agentweb", "effect": "read", "name": "builtin"}
    functions: list[Any] = [search_tools, read_more]
    tools = [replace(Declared(each, options).build(None), name=each.__name__) for each in functions]
    return {tool.name: Listing(tool, ToolEntry(name=tool.name)) for tool in tools}
