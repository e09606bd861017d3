from collections.abc import Sequence
from typing import Any

from django.core.mail.backends.base import BaseEmailBackend


class NoMailServer(BaseEmailBackend):
    """Without EMAIL_URL, sending fails. A backend that dropped the mail would report it sent."""

    def open(self) -> bool:
        if not self.fail_silently:
            raise ConnectionError("No mail server is set up: set EMAIL_URL.")
        return False

    def send_messages(self, email_messages: Sequence[Any]) -> int:
        self.open()
        return 0
