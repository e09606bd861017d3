"""Times turns the same way for every stack. `conversation()` yields a function that runs one."""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack

from tests.benchmarks.workload import WORKLOADS

PAUSE = 0.05
SIMULTANEOUS, TURNS_EACH = 50, 4


def cpu_seconds(process):
    times = process.cpu_times()
    return times.user + times.system


async def one_at_a_time(conversation, process, name, count=None):
    """Each turn is in a fresh conversation, opened beforehand."""
    workload = WORKLOADS[name]
    async with AsyncExitStack() as opened:
        count = count or workload.turns
        turns = [await opened.enter_async_context(conversation()) for _ in range(count)]
        walls, cpu_before = [], cpu_seconds(process)
        for turn in turns:
            started = time.perf_counter()
            answer = await turn(name)
            walls.append(time.perf_counter() - started)
            assert answer == workload.answer, answer
            await asyncio.sleep(PAUSE)
        cpu = (cpu_seconds(process) - cpu_before) / count
    wall = statistics.median(walls)
    return {
        "cpu_ms": cpu * 1000,
        "above_floor_ms": (wall - workload.floor) * 1000,
        "above_model_ms": (wall - workload.model_seconds) * 1000,
    }


async def all_at_once(conversation, name, turns_each=TURNS_EACH):
    async def talk(turn):
        for _ in range(turns_each):
            assert await turn(name) == WORKLOADS[name].answer

    async with AsyncExitStack() as opened:
        turns = [await opened.enter_async_context(conversation()) for _ in range(SIMULTANEOUS)]
        started = time.perf_counter()
        await asyncio.gather(*map(talk, turns))
        return {"turns_per_second": SIMULTANEOUS * turns_each / (time.perf_counter() - started)}


async def one_round(conversation, process, names):
    """A name is a workload's, or that with "50x " before it for simultaneous conversations."""
    await one_at_a_time(conversation, process, "zero-delay", 5)
    return {
        name: await (
            all_at_once(conversation, name.split()[1])
            if name.startswith("50x ")
            else one_at_a_time(conversation, process, name)
        )
        for name in names
    }
