"""Every overload gives bad input a right result or an exception, and leaks nothing."""

import sys
from functools import partial
from pathlib import Path

import pytest
import torch

import qops
from support.isas import IS_SANITIZED
from support.walk import leaks
from support.walk.judge import Fault, judge
from support.walk.overloads import Overload, registered
from support.walk.walk import walk, walk_vast_calls
from support.walk.worker import Worker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits a process")
counts_memory = pytest.mark.skipif(
    IS_SANITIZED or not hasattr(leaks.LIBC, "mallinfo2"), reason="needs glibc's malloc"
)
# For each round. One block that is never freed takes at least 32 bytes.
NOISE = {"bytes": 16, "Python objects": 0.5, "references": 0}


@pytest.fixture(scope="module")
def worker():
    worker = Worker()
    yield worker
    worker.close()


@pytest.mark.parametrize("name", registered())
def test_bad_input_gives_a_right_result_or_an_exception(worker, name):
    faults = worker.run(walk, name)
    assert not faults, "\n".join(faults)


def test_vast_tensors_without_elements_take_no_time_or_memory(worker):
    assert worker.run(walk_vast_calls) == []


@counts_memory
def test_a_long_loop_leaks_nothing(worker):
    growth, failing_calls = worker.run(leaks.growth_of_operators)
    assert failing_calls > 2 * len(registered())
    assert all(growth[name] <= NOISE[name] for name in NOISE), growth


@counts_memory
def test_the_smallest_leaks_would_be_seen():
    kept, unrelated = [], [bytes(1000) for _ in range(1000)] + [[] for _ in range(1000)]

    def leak(tensor):
        leaks.LIBC.malloc(1)
        kept.append([tensor])
        if len(kept) == leaks.ROUNDS:
            unrelated.clear()

    growth = leaks.growth([partial(leak, tensor=torch.ones(1))])
    assert all(growth[name] > NOISE[name] for name in NOISE), growth


@pytest.mark.skipif(not IS_SANITIZED, reason="is for make test-sanitize")
def test_the_extension_is_the_instrumented_one():
    extension = Path(qops._C.__file__).read_bytes()
    assert b"__asan_report_load" in extension
    assert b"__ubsan_handle_add_overflow_abort" in extension


def wrong_result(**arguments):
    return qops.max_pool1d(**arguments).add_(1)


def stray_write(**arguments):
    result = qops.max_pool1d(**arguments)
    arguments["self"].add_(1)
    return result


def internal_assertion(**arguments):
    torch.empty(1, dtype=torch.quint8).qscheme()


def vast_allocation(**arguments):
    torch.empty(2**50)


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        (wrong_result, "differs from the result"),
        (stray_write, "wrote outside"),
        (internal_assertion, "internal error"),
        (vast_allocation, "vast allocation"),
    ],
)
def test_a_fault_would_be_seen(call, fault):
    overload = Overload("max_pool1d")
    arguments = overload.examples()[-1]
    with pytest.raises(Fault, match=fault):
        judge(overload, call, arguments | {"self": arguments["self"].clone()})


def test_outputs_whose_elements_only_interleave_are_accepted():
    image = torch.arange(12, dtype=torch.int32).view(3, 4)
    expected = qops.max_pool1d_with_indices(image, 2)
    woven = torch.zeros(8, dtype=torch.int32).as_strided((3, 2), (2, 3))
    assert qops.max_pool1d(image, 2, out=woven).equal(expected[0])
    memory = torch.zeros(3, 4, dtype=torch.int64)
    outs = {"out0": memory.view(torch.int32)[:, ::4], "out1": memory[:, 1::2]}
    qops.max_pool1d_with_indices(image, 2, **outs)
    assert all(map(torch.equal, outs.values(), expected))
