"""A process for calls that might crash, hang or take all the memory."""

import multiprocessing
import resource
import signal
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import torch

from support.isas import IS_SANITIZED
from support.walk.judge import MEMORY_LIMIT

SECONDS_FOR_A_CALL = 30
_current = None


def _start(current):
    global _current
    _current = current
    warnings.simplefilter("ignore")
    torch.set_num_threads(2)
    # AddressSanitizer reserves terabytes, and is given a limit of its own.
    if not IS_SANITIZED:
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        limit = pages * resource.getpagesize() + MEMORY_LIMIT
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _announce(label):
    _current.value = label.encode()[: len(_current) - 1]
    signal.alarm(SECONDS_FOR_A_CALL)


def _run(function, arguments):
    try:
        return function(*arguments, _announce)
    finally:
        signal.alarm(0)


class Worker:
    def __init__(self):
        self._context = multiprocessing.get_context("spawn")
        self._current = self._context.RawArray("c", 1000)
        self._pool = None

    def run(self, function, *arguments):
        """`function(*arguments, announce)`, which must call `announce(label)` often."""
        self._pool = self._pool or ProcessPoolExecutor(
            1, self._context, _start, (self._current,)
        )
        try:
            return self._pool.submit(_run, function, arguments).result()
        except BrokenProcessPool:
            self.close()
            label = self._current.value.decode()
            raise AssertionError(f"crashed or hung: {label}") from None

    def close(self):
        if self._pool:
            self._pool.shutdown()
        self._pool = None
