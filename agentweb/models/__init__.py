from agentweb.models.accounts import ApiToken, User
from agentweb.models.audit import AuditEntry, AuditHead, PolicyRecord
from agentweb.models.calls import Call, Revision, State, Vote
from agentweb.models.catalogue import Assistant, DescriptionVersion, McpServer, ToolEntry
from agentweb.models.conversations import Attachment, Conversation, Message, Step
from agentweb.models.operations import Identity, MetricTotals, Notification
from agentweb.models.policy import Budget, Grant, Rule
from agentweb.models.summaries import SearchBlock, SearchTerm, Tally, TallyMark

__all__ = [
    "ApiToken",
    "Assistant",
    "Attachment",
    "AuditEntry",
    "AuditHead",
    "Budget",
    "Call",
    "Conversation",
    "DescriptionVersion",
    "Grant",
    "Identity",
    "McpServer",
    "Message",
    "MetricTotals",
    "Notification",
    "PolicyRecord",
    "Revision",
    "Rule",
    "SearchBlock",
    "SearchTerm",
    "State",
    "Step",
    "Tally",
    "TallyMark",
    "ToolEntry",
    "User",
    "Vote",
]
