"""Asks a write's own code what approvers should see."""

from typing import Any

from agentweb.actions.calls import Outcome
from agentweb.actions.drafts import Draft
from agentweb.conf import conf
from agentweb.engine import invoking
from agentweb.engine.reads import Caller
from agentweb.models import State
from agentweb.toolkit.context import Preview
from agentweb.toolkit.definition import Tool, digest
from agentweb.toolkit.values import to_data

LONGEST_RESOURCE = 400


async def add_preview(draft: Draft, caller: Caller) -> None:
    """Fill in a valid write's preview and resource, or its refusal."""
    tool = draft.tool
    assert tool
    outcome = _as_data(tool, Preview(title=tool.name.replace("_", " ").capitalize()))
    if tool.preview:
        context = caller.context(draft.id)
        outcome = await invoking.invoke_within(
            conf.read_seconds, tool, tool.preview, context, draft.arguments, _as_data
        )
    if outcome.state != State.SUCCEEDED:
        draft.refusal = outcome.text or "The tool refused these arguments."
        return

    resource = outcome.data.pop("resource") or tool.resource.format_map(draft.arguments)
    draft.preview = outcome.data
    draft.resource = resource if len(resource) <= LONGEST_RESOURCE else digest(resource)


def _as_data(tool: Tool, preview: Any) -> Outcome:
    if not isinstance(preview, Preview):
        raise TypeError(f"The preview of {tool.name} must return a Preview.")
    data = {
        "title": str(preview.title),
        "facts": [[str(name), value] for name, value in preview.facts.items()],
        "details": [[str(name), value] for name, value in preview.details.items()],
        "resource": str(preview.resource or ""),
    }
    return Outcome(State.SUCCEEDED, "", to_data(data))
