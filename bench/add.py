"""`qops.add` beside `torch.ops.quantized.add`."""

from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from torch import Tensor

import qops
from bench.timing import (
    against_floor,
    median_ratio,
    microseconds,
    on_threads,
    print_table,
)

FLOOR = 1.5
SCALE, ZERO_POINT = 0.04, 128

# The work, and the shapes of the two inputs.
CASES = [
    ("8 elements", [8], [8]),
    ("70,001 elements", [70_001], [70_001]),
    ("1,000,003 elements", [1_000_003], [1_000_003]),
    ("997 x 1003 plus a row", [997, 1003], [1003]),
    ("997 x 1003 plus a column", [997, 1003], [997, 1]),
]


def worst_error(a: Tensor, b: Tensor, result: Tensor) -> float:
    """In codes, from the real sum."""
    real = (a.dequantize().double() + b.dequantize().double()) / SCALE + ZERO_POINT
    return float((result.int_repr() - real.clamp(0, 255)).abs().max())


def run() -> None:
    torch.manual_seed(0)
    rows = []
    for work, a_shape, b_shape in CASES:
        a = torch.quantize_per_tensor(torch.randn(a_shape), 0.03, 120, torch.quint8)
        b = torch.quantize_per_tensor(torch.randn(b_shape), 0.02, 131, torch.quint8)
        rivals: dict[str, Callable[[], Tensor]] = {
            "torch": partial(torch.ops.quantized.add, a, b, SCALE, ZERO_POINT),
            "qops": partial(qops.add, a, b, SCALE, ZERO_POINT),
        }
        for threads, times in on_threads({1: rivals, 2: rivals}, rounds=21).items():
            cells = (
                f"{microseconds(median(times[name]))}, {worst_error(a, b, rival()):.2f}"
                for name, rival in rivals.items()
            )
            ratio = against_floor(median_ratio(times["torch"], times["qops"]), FLOOR)
            rows.append([work, str(threads), *cells, ratio])
    title = f"add, quint8, {qops.cpu_capability()} kernels: time, and error in codes"
    print_table(title, ("work", "threads", "torch", "qops", "torch / qops"), rows)
