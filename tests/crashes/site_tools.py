"""The tools of a site that kills itself at the boundary that a file in `armed` is named for."""

import os
import signal
from pathlib import Path
from uuid import uuid4

from django.contrib.auth.models import Group
from django.dispatch import receiver

from agentweb import Preview, ToolContext, tool
from agentweb.actions.change import committed, staged
from agentweb.models import Call, Message


def reach(boundary):
    try:
        Path("armed", boundary).unlink()
    except FileNotFoundError:
        return
    os.kill(os.getpid(), signal.SIGKILL)


@receiver([staged, committed])
def reach_transaction(signal, effects, **extra):
    events = [entry.kind for entry in effects.entries]
    for row in effects.changed.values():
        if isinstance(row, Message) and row.state == "complete":
            events += ["answer"] if row.role == "assistant" and row.text else []
            events += ["message"] if row.role == "user" else []
    for event in events:
        reach(f"{'before' if signal is staged else 'after'} {event}")


def declare(name, **options):
    @tool(name=name, domain="bank", resource="account:{account}", **options)
    def pay(ctx: ToolContext, account: str, amount: int) -> str:
        reach("before the effect")
        if options.get("atomic"):
            Group.objects.create(name=f"{amount} {uuid4()}")
        else:
            # The bank: a line with a key that it has seen before is the same payment.
            key = ctx.idempotency_key if options.get("idempotent") else uuid4()
            with Path("ledger").open("a") as ledger:
                ledger.write(f"{amount} {key}\n")
        reach("after the effect")
        return "Paid."

    @pay.preview
    def preview(ctx: ToolContext) -> Preview:
        is_claimed = Call.objects.filter(pk=ctx.call_id).exists()
        reach("in the last check" if is_claimed else "in the preview")
        return Preview("Pay")


declare("pay")
declare("pay_atomic", atomic=True)
declare("pay_idempotent", idempotent=True)
