"""Pooling and padding beside torch's quantized kernels."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F

import qops
from bench.timing import against_floor, in_turn, microseconds, print_table

Call = Callable[[], object]

SHAPE = 8, 64, 56, 56
# Each layout, and the floor for pooling in it.
LAYOUTS = [
    ("NCHW", torch.contiguous_format, 10),
    ("channels-last", torch.channels_last, 1),
]


def run() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rows = []
    for name, layout, pool_floor in LAYOUTS:
        values = torch.randn(SHAPE).contiguous(memory_format=layout)
        x = torch.quantize_per_tensor(values, 0.03, 120, torch.quint8)
        cases: list[tuple[str, Call, Call, float | None]] = [
            (
                f"3 x 3 max-pool, stride {stride}",
                partial(torch.quantized_max_pool2d, x, 3, stride, 1),
                partial(qops.max_pool2d, x, 3, stride, 1),
                pool_floor,
            )
            for stride in (2, 1)
        ]
        cases += [
            (
                "stride 2 with indices, beside float32",
                partial(F.max_pool2d_with_indices, values, [3, 3], [2, 2], [1, 1]),
                partial(qops.max_pool2d_with_indices, x, 3, 2, 1),
                None,
            ),
            (
                "reflection padding of 2",
                partial(F.pad, x, [2] * 4, "reflect"),
                partial(qops.reflection_pad2d, x, 2),
                None,
            ),
        ]
        for work, peer, call, floor in cases:
            theirs, ours = in_turn(peer, call, rounds=11)
            times = map(microseconds, (theirs, ours))
            rows.append([work, name, *times, against_floor(theirs / ours, floor)])
    header = "work", "layout", "torch", "qops", "torch / qops"
    print_table(
        f"quint8 of shape {SHAPE}, {qops.cpu_capability()} kernels", header, rows
    )
