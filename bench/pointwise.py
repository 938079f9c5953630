"""The operators that are only a formula, beside torch's quantized kernels."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import qops
from bench.timing import against_floor, in_turn, microseconds, print_table

SIZES = (8, 4096, 1_000_000)


def _cases(
    a: Tensor, b: Tensor
) -> dict[str, tuple[Callable[[], Tensor] | None, Callable[..., Tensor]]]:
    """torch's call, if it has one, and ours without the result's parameters."""
    theirs = torch.ops.quantized
    return {
        "mul": (partial(theirs.mul, a, b, 0.04, 128), partial(qops.mul, a, b)),
        "sub": (None, partial(qops.sub, a, b)),
        "add, scalar": (partial(theirs.add_scalar, a, 0.6), partial(qops.add, a, 0.6)),
        "mul, scalar": (partial(theirs.mul_scalar, a, 1.5), partial(qops.mul, a, 1.5)),
        "relu": (partial(torch.relu, a), partial(qops.relu, a)),
        "leaky_relu": (
            partial(theirs.leaky_relu, a, 0.1, False, 0.02, 30),
            partial(qops.leaky_relu, a, 0.1),
        ),
        "sigmoid": (partial(torch.sigmoid, a), partial(qops.sigmoid, a)),
        "tanh": (partial(torch.tanh, a), partial(qops.tanh, a)),
        "hardswish": (
            partial(theirs.hardswish, a, 0.02, 30),
            partial(qops.hardswish, a),
        ),
        "gelu": (partial(torch.nn.functional.gelu, a), partial(qops.gelu, a)),
        "silu": (None, partial(qops.silu, a)),
    }


def run() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rows: dict[str, list[str]] = {}
    for size in SIZES:
        a = torch.quantize_per_tensor(torch.randn(size), 0.03, 120, torch.quint8)
        b = torch.quantize_per_tensor(torch.randn(size), 0.02, 131, torch.quint8)
        for name, (theirs, ours) in _cases(a, b).items():
            if theirs is None:
                cell = microseconds(*in_turn(partial(ours, 0.04, 128)))
            else:
                # Some of torch's kernels choose these; ours are given the same.
                result = theirs()
                same = partial(ours, result.q_scale(), result.q_zero_point())
                their_time, time = in_turn(theirs, same)
                cell = f"{microseconds(time)}, {against_floor(their_time / time, 1)}"
            rows.setdefault(name, [name]).append(cell)
    header = "operator", *(f"{size:,} elements" for size in SIZES)
    print_table(
        "pointwise, quint8: our time, and torch / qops", header, [*rows.values()]
    )
