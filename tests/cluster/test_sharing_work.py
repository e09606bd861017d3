import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.model import calls, held, says, together
from tests.support.people import until
from tests.support.site import frame_with, open_socket, through

# So long that nothing in the test can be the work of a lease that ran out.
NO_LEASE_ENDS = {"AGENTWEB_LEASE_SECONDS": 600}
JOBS_OF_A_ROLLBACK = """
from django.db import transaction
from procrastinate.contrib.django.models import ProcrastinateJob
from agentweb.actions.change import Job, change

with transaction.atomic():
    with change(actor=None) as effects:
        effects.enqueue(Job.ADVANCE, 1)
    print(ProcrastinateJob.objects.count())
    transaction.set_rollback(True)
print(ProcrastinateJob.objects.count())
"""


def start(site, *, servers, workers):
    started = [site.serve("--no-worker", wait=False) for _ in range(servers)]
    started += [site.worker(wait=False) for _ in range(workers)]
    people = site.people(agent={"use": "*"}, approver={"approve": "*"}, second={"approve": "*"})
    return [process.ready() for process in started], people


def test_a_job_commits_or_rolls_back_with_its_action(new_site):
    with new_site() as site:
        assert site.python(JOBS_OF_A_ROLLBACK).split() == ["1", "0"]


def test_racing_approvals_give_one_write_and_a_killed_one_is_unknown_in_time(new_site, payments):
    with new_site() as site, ThreadPoolExecutor(4) as threads:
        (one, two, *workers), (agent, *approvers) = start(site, servers=2, workers=2)
        racers = [through(server, person) for server in (one, two) for person in approvers]
        references = [str(number) for number in range(8)]
        for reference in references:
            chat = agent.chat()
            chat.send(f"Pay {reference}")
            request = chat.only_request()
            attempts = [threads.submit(racer.attempt, "approve", request) for racer in racers]
            assert sorted(each.result().status_code for each in attempts) == [200, 409, 409, 409]
            agent.wait_for(request, "succeeded")
        assert [reference for reference, _ in payments(site)] == references
        assert {pid for _, pid in payments(site)} <= {worker.pid for worker in workers}

        chat.send("Pay slowly")
        request = approvers[0].approve(chat.only_request())
        pid = until(lambda: dict(payments(site)).get("slowly"))
        killed_at = time.monotonic()
        next(worker for worker in workers if worker.pid == pid).kill()
        agent.wait_for(request, "unknown")
        assert time.monotonic() - killed_at < 15
        assert chat.last_answer() == "Done." and len(payments(site)) == len(references) + 1
        site.command("audit", "verify")


def test_sigterm_hands_turns_over_at_once_and_lets_a_write_finish(new_site, model, payments):
    with new_site(**NO_LEASE_ENDS) as site:
        (_, leaving), (agent, approver, _) = start(site, servers=1, workers=1)
        paying, thinking = agent.chat(), agent.chat()
        paying.send("Pay slowly")
        request = approver.approve(paying.only_request())
        model.script(held(says("Let me think"), threading.Event()))
        thinking.post("Think")
        until(lambda: payments(site) and len(model.requests) == 2)
        site.worker()

        leaving.terminate(wait=False)
        assert thinking.last_answer() == "Done." and leaving.is_alive
        (site.directory / "go").touch()
        assert leaving.wait() == 0
        assert paying.states() == ["succeeded"] and agent.call(request)["result"] == "Paid."


@pytest.mark.parametrize("is_lost", [False, True])
def test_stop_ends_a_stream_in_another_process(new_site, model, redis, is_lost):
    with new_site(AGENTWEB_LEASE_SECONDS=4 if is_lost else 600) as site:
        _, (agent, *_) = start(site, servers=1, workers=1)
        model.script(held(says("Let me think"), threading.Event()))
        chat = agent.chat()
        chat.post("Think")
        until(lambda: model.requests)
        try:
            if is_lost:
                redis.stop()
            chat.stop()
            assert model.hung_up.wait(10)
        finally:
            if is_lost:
                redis.start()


def test_a_command_reaches_an_open_page_without_a_heartbeat(new_site):
    with new_site(AGENTWEB_HEARTBEAT_SECONDS=600) as site:
        agent, _ = site.people(agent={"use": "*"}, fran={})
        site.serve()
        agent.chat().send("Pay a")
        grants = '{user="agent", scope="*", can="use"}, {user="fran", scope="*", can="approve"}'
        (site.directory / "policy.toml").write_text(f"grant = [{grants}]")
        with open_socket(f"{site.url}/ws/count", site.session_of("fran")) as page:
            frame_with(page, count=0)
            site.command("policy", "apply", "policy.toml")
            frame_with(page, count=1)


def test_200_tools_that_hoard_connections_hold_up_nobody(new_site, model):
    with new_site(AGENTWEB_CONCURRENT_READS=25) as site:
        site.serve()
        agent = site.person("agent", use="*")
        chats = [agent.chat() for _ in range(8)]
        for first in range(0, 200, 25):
            model.script(together(*(calls("hoard", number=n) for n in range(first, first + 25))))
        for chat in chats:
            chat.post("Hoard")
        until(lambda: len(list(site.directory.glob("hoarding-*"))) == 200, "200 tool threads")

        other = agent.chat()
        other.send()
        assert other.last_answer() == "Done."
        (site.directory / "release").touch()
        assert [chat.states().count("succeeded") >= 25 for chat in chats] == [True] * 8
