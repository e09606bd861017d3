"""Guards a turn's speed by counting its statements."""

import threading

import pytest
from django.db.backends.utils import CursorWrapper

from agentweb import tool
from agentweb.engine import step_calls
from tests.support.model import calls, says, together


@pytest.fixture
def statements(monkeypatch):
    """Those that the engine's and the API's transactions make."""
    made, execute = [], CursorWrapper._execute_with_wrappers

    def counting(cursor, sql, *args, **kwargs):
        is_ours = threading.current_thread().name.startswith(("database", "request"))
        if is_ours and cursor.db.in_atomic_block and "procrastinate" not in sql:
            made.append(sql)
        return execute(cursor, sql, *args, **kwargs)

    monkeypatch.setattr(CursorWrapper, "_execute_with_wrappers", counting)
    return made


def test_a_turns_statements_are_few_whatever_its_calls_and_history(
    model, chat, statements, monkeypatch
):
    @tool(effect="read", domain="test")
    async def echo(n: int) -> int:
        return n

    # On a slow machine too, these calls arrive together.
    monkeypatch.setattr(step_calls, "GATHER_SECONDS", 10)
    counts = []
    for reads in (1, 3, 3, 30):
        model.script(together(*(calls("echo", n=n) for n in range(reads))), says("Done."))
        statements.clear()
        chat.send()
        counts.append(len(statements))

    assert counts[1] == counts[2] == counts[3]
    assert 20 < counts[1] <= 38
