import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection


def at_once(*moves):
    line = threading.Barrier(len(moves))

    def run(move):
        line.wait()
        try:
            return move()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(moves)) as threads:
        return list(threads.map(run, moves))
