"""`qops.add` beside `torch.ops.quantized.add`."""

import warnings
from functools import partial

import torch

import qops
from bench.timing import against_floor, in_turn, microseconds, print_table

# The work, the shapes of the two inputs, the threads, and the floor.
CASES: list[tuple[str, list[int], list[int], int, float | None]] = [
    ("8 elements", [8], [8], 1, 1.5),
    ("a million elements", [1_000_000], [1_000_000], 1, 1.5),
    ("a million elements, 2 threads", [1_000_000], [1_000_000], 2, 1.5),
    ("1000 x 1000 plus a row", [1000, 1000], [1000], 1, None),
    ("1000 x 1000 plus a column", [1000, 1000], [1000, 1], 1, None),
]


def run() -> None:
    warnings.filterwarnings("ignore", message=".*deprecated")
    torch.manual_seed(0)
    rows = []
    for work, a_shape, b_shape, threads, floor in CASES:
        torch.set_num_threads(threads)
        a = torch.quantize_per_tensor(torch.randn(a_shape), 0.03, 120, torch.quint8)
        b = torch.quantize_per_tensor(torch.randn(b_shape), 0.02, 131, torch.quint8)
        plain = a.int_repr(), 0.03, 120, b.int_repr(), 0.02, 131
        theirs, ours, ours_plain = in_turn(
            partial(torch.ops.quantized.add, a, b, 0.04, 128),
            partial(qops.add, a, b, 0.04, 128),
            partial(qops.add, *plain, 0.04, 128),
        )
        times = map(microseconds, (theirs, ours, ours_plain))
        rows.append([work, *times, against_floor(theirs / ours, floor)])
    header = "work", "torch", "qops", "qops, plain", "torch / qops"
    print_table(f"add, quint8, {qops.cpu_capability()} kernels", header, rows)
