import asyncio

from agentweb import Preview, ToolError, tool
from tests.support.bank import please, row

pytest_plugins = ["tests.support.bank"]


def test_a_preview_that_fails_refuses_the_call_before_any_approver_sees_it(
    bank, chat, approver, configure
):
    @tool(domain="bank")
    def wire(fault: str) -> None: ...

    @wire.preview
    async def preview(fault: str):
        if fault == "hangs":
            await asyncio.Future()
        if fault == "returns text":
            return "Wire"
        raise {"declines": ToolError("Not yours."), "is mute": ToolError()}.get(
            fault, OSError("a password")
        )

    configure(read_seconds=0.05)
    faults = ["declines", "is mute", "hangs", "returns text", "breaks"]
    chat.send(please(*(("wire", {"fault": fault}) for fault in faults)))

    assert chat.states() == ["refused"] * 5
    results = [call["result"] for call in chat.calls()]
    assert results[:2] == ["Not yours.", "The tool refused these arguments."]
    assert "timed out" in results[2] and "a password" not in results[4]
    assert approver.get("tool-calls").json()["count"] == 0


def test_a_preview_gives_one_resource_to_every_spelling_however_long(bank, chat):
    @tool(domain="bank", resource="account:{account}")
    def wire(account: str) -> None: ...

    wire.preview(lambda account: Preview("Wire", resource=account.lower()))
    accounts = ["ab", "AB", "x" * 900, "X" * 900, "x" * 901]
    chat.send(please(*(("wire", {"account": account}) for account in accounts)))

    resources = [row(request).resource for request in chat.requests()]

    assert [resources.index(each) for each in resources] == [0, 0, 2, 2, 4]
    assert max(map(len, resources)) <= 400
