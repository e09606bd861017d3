"""Files that an owner adds to her conversation, before the message that sends them."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from datetime import timedelta
from typing import IO
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from agentweb.actions.change import change
from agentweb.actions.conversations import lock_own
from agentweb.actions.errors import Invalid, TooLarge
from agentweb.actions.rates import check_upload_rate
from agentweb.conf import conf
from agentweb.models import Attachment, User
from agentweb.toolkit.values import storable

BINARY_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
UNSENT_KEPT = timedelta(days=7)


def add_attachment(conversation_id: UUID, name: str, file: IO[bytes], *, actor: User) -> Attachment:
    """Its content alone decides its type. Text is stored as UTF-8."""
    name = " ".join(storable(name).split())[-200:]
    data = file.read(conf.attachment_bytes + 1)
    if len(data) > conf.attachment_bytes:
        values = {"name": name, "limit": f"{conf.attachment_bytes:,}"}
        raise TooLarge(_("%(name)s is too large: a file holds at most %(limit)s bytes.") % values)
    if not data:
        raise Invalid(_("%(name)s is empty.") % {"name": name})
    media_type, data = _recognised(name, data)

    with change(actor=actor) as effects:
        files = lock_own(effects, conversation_id).attachments
        check_upload_rate(actor, effects.now)
        return files.create(name=name, media_type=media_type, size=len(data), data=data)


def forget_unsent() -> None:
    """Delete the files of drafts that were abandoned, and those taken off a draft."""
    old = Attachment.objects.filter(sent=False, created_at__lt=timezone.now() - UNSENT_KEPT)
    # Even a delete of nothing would take SQLite's one write lock.
    if old.exists():
        old.delete()


def _recognised(name: str, data: bytes) -> tuple[str, bytes]:
    import filetype

    if (media_type := filetype.guess_mime(data)) in BINARY_TYPES:
        return media_type, data
    # An older encoding can only be guessed, and a wrong guess would hand the model nonsense.
    is_wide = data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    with suppress(UnicodeError):
        if "\0" not in (text := data.decode("utf-16" if is_wide else "utf-8-sig")):
            return "text/plain", text.encode()
    problem = _(
        "%(name)s is not an image (PNG, JPEG, GIF or WebP), a PDF or Unicode text."
        " If it is text, save it as UTF-8."
    )
    raise Invalid(problem % {"name": name})
