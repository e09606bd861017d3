"""A large site's ninety days, for timing pages: `fill()` seeds the configured, empty database.

Its administrator is ADMIN, who may use and approve everything. A server needs the tools too:
AGENTWEB_TOOLS=tests.benchmarks.large_tools. Keep the secret key, or the chain will not verify.
"""

import json
import random
from collections import defaultdict
from datetime import timedelta
from decimal import Decimal
from uuid import UUID

from django.contrib.auth import get_user_model
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.db import connection, transaction
from django.utils import timezone

from agentweb import tool
from agentweb.actions.catalogue import sync_python_tools
from agentweb.actions.summaries import finish_summaries
from agentweb.actions.tracking import audit_differences
from agentweb.models import AuditEntry, AuditHead, Call, Conversation, Grant, Message, Step, Vote
from agentweb.models.audit import audit_key
from agentweb.models.prepared import store
from agentweb.toolkit.registry import registry

ENTRIES, CALLS, PENDING, USERS, TOOLS = 1_000_000, 100_000, 1_000, 1_000, 1_000
ADMIN, PASSWORD = "admin", "a password for benchmarks"
SPAN = timedelta(days=90)
CALLS_A_CONVERSATION, ROWS_AT_ONCE = 10, 20_000
DOMAINS = [
    *("orders", "billing", "stock", "shipping", "people"),
    *("mail", "legal", "sales", "tickets", "assets"),
]
THINGS = [
    *("invoice", "parcel", "account", "coupon", "contract"),
    *("payment", "supplier", "report", "address", "claim"),
]
NOTES = ["broken lamp", "late parcel", "wrong size", "charged twice", "灯罩破损", "客户要求退款"]
MODELS = ["anthropic:large", "openai:large", "openai-chat:local"]


def fill(scale=1.0):
    """Scale 1 has 1,000,000 audit entries, 100,000 calls and steps, and 1,000 of the rest."""
    tools = declare_tools(max(round(TOOLS * scale), 10))
    sync_python_tools(actor=None)
    with transaction.atomic():
        users = _add_people(max(round(USERS * scale), 10))
        audit_differences()
        _History(users, tools).write(
            round(ENTRIES * scale), round(CALLS * scale), max(round(PENDING * scale), 1)
        )
    finish_summaries()
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")  # As autovacuum would have, over ninety days.


def declare_tools(count):
    names = []
    for index in range(count):
        domain, thing = DOMAINS[index % 10], THINGS[index // 10 % 10]
        verb, effect = ("update", "write") if index % 3 == 1 else ("get", "read")
        names.append(name := f"{verb}_{domain}_{thing}_{index}")

        def run(record: str, amount: Decimal, note: str = "") -> str:
            return record

        if name not in registry.declared:
            text = f"{verb.capitalize()} one {thing} in {domain}, of kind {index}."
            tool(name=name, domain=domain, effect=effect, description=text, owner=domain)(run)
    declared = registry.tools()
    return [declared[name] for name in names]


def _add_people(count):
    model, password = get_user_model(), make_password(PASSWORD)
    admin = model(username=ADMIN, password=password, is_staff=True, is_superuser=True)
    others = [model(username=f"user{index:04}", password=password) for index in range(1, count)]
    users = model.objects.bulk_create([admin, *others])
    groups = Group.objects.bulk_create([Group(name=domain) for domain in DOMAINS])
    membership = model.groups.through
    membership.objects.bulk_create(
        [membership(user=user, group=groups[index % 10]) for index, user in enumerate(users)]
    )
    Grant.objects.bulk_create(
        [Grant(group=group, scope=f"domain:{group.name}", can="use") for group in groups]
        + [Grant(user=user, scope="*", can="approve") for user in users[:20]]
        + [Grant(user=user, scope="domain:legal", can="deny") for user in users[7::7]]
        + [Grant(user=admin, scope="*", can="use")]
    )
    return users


class _History:
    def __init__(self, users, tools):
        self.users, self.tools, self.random = users, tools, random.Random(8)
        self.head, self.key = AuditHead.objects.get(), audit_key()
        self.rows = defaultdict(list)
        self.conversation = None

    def write(self, entries, calls, pending):
        """Most reads are in the trail alone, as they are once their conversation is deleted."""
        now, first = timezone.now(), self.head.number
        kept, span = 0, entries - pending - first
        while (done := (self.head.number - first) / span) < 1:
            keep = kept < (calls - pending) * done
            kept += keep
            time = now - timedelta(hours=1) - SPAN * (1 - done)
            self.call(time, keep=keep, is_write=keep and self.random.random() < 0.5)
            if len(self.rows[AuditEntry]) > ROWS_AT_ONCE:
                self.flush()
        for index in range(pending):
            time = now - timedelta(hours=1) * (1 - index / pending)
            self.call(time, keep=True, is_write=True, is_pending=True)
        self.flush()
        self.head.requests_version = self.head.number
        self.head.save()

    def call(self, time, *, keep, is_write, is_pending=False):
        pick = self.random
        # A few tools take most of the calls, and some take none.
        index = int(pick.random() ** 3 * (len(self.tools) // 3) * 0.9) * 3
        used = self.tools[index + (1 if is_write else pick.choice((0, 2)))]
        conversation = self.conversation_at(time) if keep else None
        user = conversation.owner if keep else pick.choice(self.users)
        record, amount = str(pick.randrange(10_000, 99_999)), f"{pick.randrange(1, 900)}.00"
        arguments = {"record": record, "amount": amount, "note": pick.choice(NOTES)}
        call_id, result = self.uuid(), json.dumps({"record": record, "status": "done"})
        end = "failed" if pick.random() < 0.03 else "succeeded"
        row = {"state": end, "result": result, "told": True}

        def audit(kind, outcome, at, actor=None, **details):
            self.audit(kind, outcome, at, actor, user, call_id, used.name, details)

        if is_write:
            preview = {"title": f"Move ${amount} on {record}", "facts": [], "details": []}
            row |= {"preview": preview, "revision": 1, "fingerprint": used.fingerprint}
            row["expires_at"] = time + timedelta(days=30)
            audit("request.opened", "pending", time, user, arguments=arguments, preview=preview)
        else:
            audit("read.started", "running", time, user, arguments=arguments)
        started = time + timedelta(seconds=pick.randrange(5, 600) * is_write)
        finished = started + timedelta(milliseconds=pick.randrange(20, 900))
        if is_pending:
            row |= {"state": "pending", "result": "", "told": False}
            conversation.requests_status = "waiting"
        elif is_write:
            voter = pick.choice([each for each in self.users[:20] if each is not user])
            approves = pick.random() < 0.85
            row["decided_at"] = started
            self.rows[Vote].append(Vote(None, call_id, 1, voter.pk, approves, "", started))
            if approves:
                audit("request.voted", "pending", started, voter)
                audit("request.approved", "approved", started, voter, arguments=arguments)
                audit("write.claimed", "running", started)
                audit("write.started", "running", started, arguments=arguments, attempt=1)
            else:
                row |= {"state": "rejected", "result": "Already done", "finished_at": started}
                audit("request.rejected", "rejected", started, voter, reason=row["result"])
        if row["state"] == end:
            row |= {"started_at": started, "finished_at": finished}
            audit(f"{used.effect}.{end}", end, finished, result=result)
        if keep:
            step = self.step(conversation, time, used, arguments["note"])
            row |= {"id": call_id, "conversation_id": conversation.pk, "requester_id": user.pk}
            row |= {"tool": used.name, "domain": used.domain, "effect": used.effect}
            row |= {"turn": step.turn, "step": step.pk, "signature": call_id.hex}
            self.rows[Call].append(Call(arguments=arguments, created_at=time, **row))

    def conversation_at(self, time):
        if not self.conversation or self.conversation.length == 2 * CALLS_A_CONVERSATION:
            owner, title = self.random.choice(self.users), self.random.choice(NOTES)
            self.conversation = Conversation(self.uuid(), owner=owner, title=title)
            self.rows[Conversation].append(self.conversation)
        self.conversation.updated_at = time
        return self.conversation

    def step(self, conversation, time, used, note):
        pick, ids = self.random, (self.uuid(), self.uuid())
        texts = {"user": f"Please see to the {note}.", "assistant": "I will look into it."}
        for message_id, (role, text) in zip(ids, texts.items(), strict=True):
            place = {"conversation_id": conversation.pk, "position": conversation.length}
            self.rows[Message].append(
                Message(message_id, role=role, text=text, tokens=10, created_at=time, **place)
            )
            conversation.length += 1
        step = Step(
            id=ids[1],
            user_id=conversation.owner_id,
            turn=ids[0],
            model=pick.choice(MODELS),
            created_at=time,
            input_tokens=(tokens := pick.randrange(1000, 9000)),
            cached_tokens=pick.randrange(tokens),
            output_tokens=pick.randrange(20, 600),
            first_token_ms=(wait := pick.randrange(200, 900)),
            duration_ms=wait + pick.randrange(3000),
            offered=sorted({used.name, *(each.name for each in pick.sample(self.tools, 9))}),
            chosen=[used.name],
        )
        self.rows[Step].append(step)
        return step

    def audit(self, kind, outcome, time, actor, subject, call_id, name, details):
        head = self.head
        head.number += 1
        by, actor_key = ({"by": actor.username}, str(actor.pk)) if actor else ({}, "")
        entry = AuditEntry(head.number, time, kind, actor_key, str(subject.pk), call_id, name)
        entry.outcome, entry.salt = outcome, self.random.randbytes(16).hex()
        entry.payload = json.dumps(by | details, ensure_ascii=False)
        entry.payload_digest = entry.digest_payload()
        entry.digest = head.digest = entry.digest_after(head.digest, self.key)
        self.rows[AuditEntry].append(entry)

    def flush(self):
        votes = self.rows.pop(Vote, [])
        for model, rows in self.rows.items():
            if rows:
                store(rows, replace=model is Conversation)
        Vote.objects.bulk_create(votes)
        self.rows.clear()
        if self.conversation:  # It may still grow.
            self.rows[Conversation].append(self.conversation)

    def uuid(self):
        return UUID(int=self.random.getrandbits(128), version=4)
