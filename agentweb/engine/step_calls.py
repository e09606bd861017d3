"""A step's calls: from the model's words to rows, and from running reads to their results."""

import asyncio
from uuid import UUID

from agentweb.actions import steps
from agentweb.actions.calls import Outcome, why_not_permitted
from agentweb.actions.drafts import Draft
from agentweb.actions.steps import Begun
from agentweb.conf import conf
from agentweb.engine.builtins import builtins
from agentweb.engine.previews import add_preview
from agentweb.engine.reads import Caller, check_arguments, run_read
from agentweb.engine.threads import in_database
from agentweb.llm.transcript import Response, ToolCall
from agentweb.models import Call, State
from agentweb.toolkit.definition import Tool
from agentweb.toolkit.values import storable

# Calls that arrive, or end, this close together share one transaction.
GATHER_SECONDS = 0.01


class StepCalls:
    def __init__(self, step: Begun) -> None:
        self._step = step
        self._caller = Caller(step.user, step.conversation.pk)
        self._drafts: dict[UUID, tuple[ToolCall, Draft]] = {}
        self._early: list[Draft] = []
        self._timer: asyncio.TimerHandle | None = None
        self._starting: list[asyncio.Task[None]] = []
        self._rows: dict[UUID, Call] = {}
        self._reads: dict[asyncio.Task[Outcome], Call] = {}
        self._ambiguous: set[UUID] = set()
        self._slots = asyncio.Semaphore(conf.concurrent_reads)

    def on_call(self, index: int, call: ToolCall) -> None:
        """Start a read without waiting for the rest of the response. A write always waits."""
        if _is_read(draft := self._draft(index, call)):
            self._early.append(draft)
            if self._timer is None:
                loop = asyncio.get_running_loop()
                self._timer = loop.call_later(GATHER_SECONDS, self._start_early)

    async def record(self, response: Response, offered: list[str]) -> Begun | None:
        """Store the complete response, and start its reads. With no calls, the next step."""
        self._stop_timer()
        drafts = [self._draft(index, call) for index, call in enumerate(response.message.calls)]
        record = self._step.record
        record.chosen = [draft.name for draft in drafts]
        listed = self._step.catalogue.listings
        record.missed = [name for name in record.chosen if name in listed and name not in offered]

        if self._starting:
            await asyncio.gather(*self._starting)
        drafts = [draft for draft in drafts if draft.id not in self._rows]
        if writes := [draft for draft in drafts if not draft.refusal and not _is_read(draft)]:
            previews = [add_preview(draft, self._caller) for draft in writes]
            await asyncio.gather(self._start([d for d in drafts if _is_read(d)]), *previews)
            drafts = [draft for draft in drafts if draft.id not in self._rows]
        rows, following = await in_database(
            steps.record_response, self._step, response, drafts, offered
        )
        self._run(rows, drafts)
        return following

    async def finish(self) -> Begun | None:
        """Record reads as they end. The last ones share a transaction with the next step."""
        running, ended = set(self._reads), []
        while running:
            done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            if running:
                more, running = await asyncio.wait(running, timeout=GATHER_SECONDS)
                done |= more
            ended = [(self._reads[task], self._outcome_of(task)) for task in done]
            ended.sort(key=lambda pair: pair[0].position)
            if running:
                await in_database(steps.record_reads, self._step, ended)

        [first, *others] = self._rows.values()
        tool = self._drafts[first.pk][1].tool
        direct = first if tool and tool.return_direct and not others else None
        return await in_database(steps.finish_step, self._step, ended, direct=direct)

    def cancel(self) -> None:
        self._stop_timer()
        for task in [*self._starting, *self._reads]:
            task.cancel()

    def _draft(self, index: int, call: ToolCall) -> Draft:
        if known := self._drafts.get(UUID(call.id)):
            heard, draft = known
            if (heard.name, heard.arguments.strip()) == (call.name, call.arguments.strip()):
                return draft
            # More followed what looked whole, so a read that has started answers another question.
            self._ambiguous.add(draft.id)

        step = self._step
        listing = step.catalogue.by_wire_name.get(call.name) or builtins().get(call.name)
        name = listing.tool.name if listing else storable(call.name)[:200]
        draft = Draft(UUID(call.id), name, index, listing.tool if listing else None)
        if index >= conf.calls_per_step:
            draft.refusal = f"One response may make {conf.calls_per_step} calls at most."
        elif step.conversation.turn_calls + index >= conf.calls_per_turn:
            draft.refusal = f"One turn may make {conf.calls_per_turn} calls at most."
        elif listing is None:
            draft.refusal = f"There is no tool called {name}."
        else:
            assistant_id = step.conversation.assistant_id
            draft.refusal = why_not_permitted(name, step.catalogue, step.access, assistant_id)
        check_arguments(draft, call.arguments)
        self._drafts[draft.id] = call, draft
        return draft

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _start_early(self) -> None:
        early, self._early, self._timer = self._early, [], None
        self._starting.append(asyncio.create_task(self._start(early)))

    async def _start(self, reads: list[Draft]) -> None:
        if reads:
            self._run(await in_database(steps.start_reads, self._step, reads), reads)

    def _run(self, rows: list[Call], drafts: list[Draft]) -> None:
        # From now, so that the time a model takes to write later calls is not taken from them.
        deadline = asyncio.get_running_loop().time() + conf.step_seconds
        for call, draft in zip(rows, drafts, strict=True):
            self._rows[call.pk] = call
            if call.state == State.RUNNING:
                assert draft.tool
                self._reads[asyncio.create_task(self._read(draft.tool, call, deadline))] = call

    async def _read(self, tool: Tool, call: Call, deadline: float) -> Outcome:
        try:
            async with asyncio.timeout_at(deadline), self._slots:
                return await run_read(tool, call, self._caller)
        except TimeoutError:
            text = f"The step's reads timed out after {conf.step_seconds:g} seconds."
            return Outcome(State.FAILED, text)

    def _outcome_of(self, task: "asyncio.Task[Outcome]") -> Outcome:
        if self._reads[task].pk in self._ambiguous:
            return Outcome(State.FAILED, "The arguments are invalid: they are not one JSON object.")
        return task.result()


def _is_read(draft: Draft) -> bool:
    return not draft.refusal and draft.tool is not None and draft.tool.effect == "read"
