"""Editing a request: the tool's own code checks and previews the new arguments first."""

from asgiref.sync import async_to_sync
from django.utils.translation import gettext as _

from agentweb.actions import votes
from agentweb.actions.drafts import Draft
from agentweb.actions.errors import Conflict, Invalid
from agentweb.actions.writes import why_no_longer_permitted
from agentweb.engine import invoking
from agentweb.engine.previews import add_preview
from agentweb.engine.reads import Caller
from agentweb.models import Call, User
from agentweb.policy.catalogue import current_catalogue
from agentweb.toolkit.definition import InvalidArguments
from agentweb.toolkit.values import parse_arguments


def edit_request(call: Call, *, revision: int, arguments: str, actor: User) -> Call:
    """`arguments` is the whole new JSON object. Raises `Declined` or `InvalidArguments`."""
    votes.check_may_edit(call, revision=revision, actor=actor)
    if refusal := why_no_longer_permitted(call):
        raise Conflict(refusal)
    tool = current_catalogue().listings[call.tool].tool
    if tool.effect != "write":
        raise Conflict(_("This tool is no longer a write."))

    given = parse_arguments(arguments)
    try:
        draft = Draft(call.pk, call.tool, tool=tool, arguments=tool.validate(given))
    except InvalidArguments:
        raise
    except Exception as error:
        raise Invalid(invoking.failure(tool, given, error).text) from None
    async_to_sync(add_preview)(draft, Caller(call.requester, call.conversation_id))
    if draft.refusal:
        raise Invalid(draft.refusal)
    return votes.revise_request(call, draft, revision=revision, actor=actor)
