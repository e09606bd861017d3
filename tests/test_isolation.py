"""One server and one model serve every test, so nothing of a test may outlast it."""

import random
import time

from agentweb.models import Conversation
from tests.support.live import wipe
from tests.support.model import says


def test_a_turn_that_is_left_under_way_never_reaches_the_next_tests_model(server, model, person):
    chance = random.Random(1)
    for _ in range(12):
        with server.taking_jobs():
            model.respond_with(lambda request: says("Hello."))
            person("agent", use="*").chat().post("Hello")
            time.sleep(chance.random() ** 3 / 50)
        model.reset()
        # What the sweep finds overdue, it hands back at once.
        Conversation.objects.update(lease_expires_at="2000-01-01T00:00Z")
        time.sleep(chance.choice([0, 0, 0.25]))
        wipe()
        assert not model.requests
