from tests.support.browser import chromium, window  # noqa: F401
