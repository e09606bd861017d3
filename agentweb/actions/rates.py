"""How much one person may send in a minute, over all her conversations."""

from datetime import datetime, timedelta
from functools import cache

from django.contrib.auth import get_user_model
from django.utils.translation import gettext as _

from agentweb.actions.errors import TooFast
from agentweb.conf import conf
from agentweb.models import Attachment, Conversation, Message, User
from agentweb.models.prepared import Prepared, Slot

MINUTE = timedelta(minutes=1)
_since = Slot("since", Message._meta.get_field("created_at"))
_just_deleted = Prepared(
    lambda: Conversation.objects.filter(owner=_user(), updated_at__gt=_since, deleted=True)
)


def check_message_rate(user: User, now: datetime) -> None:
    hers = {"user": user.pk, "since": now - MINUTE}
    left = conf.messages_per_minute - sum(each.deleted_lately for each in _just_deleted(**hers))
    if left < 1 or _nth_message(left)(**hers):
        limit = {"limit": f"{conf.messages_per_minute:,}"}
        raise TooFast(_("You can send %(limit)s messages a minute. Wait a moment.") % limit)


def check_upload_rate(user: User, now: datetime) -> None:
    recent = Attachment.objects.filter(conversation__owner=user, created_at__gt=now - MINUTE)
    if recent.count() >= conf.messages_per_minute:
        raise TooFast(_("That is too many files in a minute. Wait a moment."))


def recent_messages(conversation: Conversation, now: datetime) -> int:
    return conversation.messages.filter(role=Message.Role.USER, created_at__gt=now - MINUTE).count()


@cache
def _nth_message(n: int) -> Prepared[Message]:
    return Prepared(
        lambda: Message.objects.filter(author=_user(), created_at__gt=_since)[n - 1 : n]
    )


def _user() -> Slot:
    return Slot("user", get_user_model()._meta.pk)
