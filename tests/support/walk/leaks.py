"""Measures what a loop of calls leaves allocated."""

import ctypes
import gc
import itertools
import re
import sys
from functools import partial
from statistics import median

from support.walk.judge import REFUSALS
from support.walk.overloads import Overload, registered
from support.walk.tensors import tensors_in
from support.walk.walk import spoilt_calls

ROUNDS = 100
STRETCHES = 3
LIBC = ctypes.CDLL(None)


class _Mallinfo2(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def allocated(tensors):
    gc.collect()
    LIBC.mallinfo2.restype = _Mallinfo2
    counts = LIBC.mallinfo2().counts
    mapped, in_use = counts[4], counts[7]
    return {
        "bytes": mapped + in_use,
        "Python objects": sys.getallocatedblocks(),
        # A reference that is never dropped keeps an argument alive.
        "references": sum(sys.getrefcount(t) + t._use_count() for t in tensors),
    }


def outcome(call):
    try:
        call()
    except REFUSALS as error:
        return re.sub(r"[\d(\[].*", "", str(error), flags=re.DOTALL)
    return None


def varied_calls():
    """For each overload, one that succeeds and a few that fail in different ways."""
    for overload in map(Overload, registered()):
        by_outcome = {}
        for _, arguments, _ in spoilt_calls(overload, share=0.1):
            call = partial(overload.function, **arguments)
            by_outcome.setdefault(outcome(call), call)
        yield from itertools.islice(by_outcome.values(), 6)
        yield partial(overload.operator, **by_outcome[None].keywords)


def growth(calls, announce=lambda label: None):
    """For each round of all the calls, once caches have filled.

    The median of several stretches: a leak shows in them all, but what the process
    allocates or frees only once would pass for one, or hide one.
    """
    tensors = [t for call in calls for t in tensors_in(call.keywords.values())]
    measured = []
    for rounds in ROUNDS // 5, *[ROUNDS] * STRETCHES:
        for _ in range(rounds):
            announce("repeating the calls")
            for call in calls:
                outcome(call)
        measured.append(allocated(tensors))
    stretches = list(itertools.pairwise(measured))
    return {
        name: median(after[name] - before[name] for before, after in stretches) / ROUNDS
        for name in measured[0]
    }


def growth_of_operators(announce):
    announce("choosing calls")
    calls = list(varied_calls())
    return growth(calls, announce), sum(outcome(call) is not None for call in calls)
