"""The memory that an LSTM takes on long sequences."""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

import qops
from bench.timing import print_table


def peak_growth(work: Callable[[], object]) -> int:
    """The most bytes that the process gains during `work`, as Linux counts them."""

    def peak() -> int:
        status = Path("/proc/self/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024

    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak()
    work()
    return peak() - before


def run() -> None:
    if sys.platform != "linux":
        return
    torch.set_num_threads(1)
    layer, rows = qops.nn.LSTM(256, 256), []
    for length in 5_000, 10_000, 20_000:
        input = torch.randn(length, 8, 256)
        growth = peak_growth(partial(layer, input))
        rows.append(
            [f"{length:,}", f"{growth / 2**20:.0f} MiB", f"{growth / input.nbytes:.2f}"]
        )
    header = "steps", "memory, with the output", "over the input's size"
    print_table("LSTM, batch 8, 256 wide", header, rows)
