"""Stops calling, for a while, a read that keeps timing out or raising. Each process has its own."""

import time
from collections import defaultdict
from dataclasses import dataclass

from agentweb.conf import conf


@dataclass
class Breaker:
    failures: int = 0
    open_until: float = 0

    def allows_call(self) -> bool:
        if self.failures < conf.breaker_failures:
            return True
        if time.monotonic() < self.open_until:
            return False
        # One call finds out whether it is back, and the others keep away meanwhile.
        self.open_until = time.monotonic() + conf.breaker_seconds
        return True

    def record(self, *, answered: bool) -> None:
        self.failures = 0 if answered else self.failures + 1
        self.open_until = time.monotonic() + conf.breaker_seconds


breakers: defaultdict[str, Breaker] = defaultdict(Breaker)
