from tests.support.browser import chromium, window  # noqa: F401
from tests.support.pages import ask, late_write, paid  # noqa: F401
