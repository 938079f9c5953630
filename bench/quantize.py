"""Quantizing and dequantizing beside torch."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

import qops
from bench.timing import against_floor, in_turn, microseconds, print_table

SHAPES = [(64, 64), (1000, 1000)]


def calls(values: torch.Tensor) -> Iterator[tuple[str, str, tuple[Any, ...]]]:
    """The work, the name that both libraries have for it, and the arguments."""
    channels = (
        torch.rand(len(values)).double() / 50 + 0.01,
        torch.arange(len(values)) % 9,
    )
    schemes: list[tuple[str, str, tuple[Any, ...]]] = [
        ("per tensor", "quantize_per_tensor", (0.03, 120)),
        ("per row", "quantize_per_channel", (*channels, 0)),
        ("per column", "quantize_per_channel", (*channels, 1)),
    ]
    for scheme, name, parameters in schemes:
        arguments = values, *parameters, torch.quint8
        yield f"quantize {scheme}", name, arguments
        yield f"dequantize {scheme}", "dequantize", (getattr(torch, name)(*arguments),)


def run() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rows: dict[str, list[str]] = {}
    for shape in SHAPES:
        for work, name, arguments in calls(torch.randn(shape)):
            rivals = (
                partial(getattr(each, name), *arguments) for each in (torch, qops)
            )
            theirs, ours = in_turn(*rivals, rounds=15)
            cell = f"{microseconds(ours)}, {against_floor(theirs / ours, 1)}"
            rows.setdefault(work, [work]).append(cell)
    header = "work", *(f"{height} x {width}" for height, width in SHAPES)
    title = f"quint8, {qops.cpu_capability()} kernels: our time, and torch's over ours"
    print_table(title, header, list(rows.values()))
