"""int8 LSTM and linear layers, beside torch's and ONNX Runtime's dynamic int8."""

import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import qops
from bench import onnx_peer
from bench.timing import against_floor, in_turn, microseconds, print_table


# torch's layers are called as modules, so ours pay for that too.
class Linear(nn.Module):
    def __init__(self, layer: nn.Linear, reduce_range: bool) -> None:
        super().__init__()
        self.params = [qops.linear_prepack(layer.weight, layer.bias)]
        self.reduce_range = reduce_range

    def forward(self, input: Tensor) -> Tensor:
        return qops.linear_dynamic(input, self.params[0], self.reduce_range)


class LSTM(nn.Module):
    def __init__(self, layer: nn.LSTM, reduce_range: bool) -> None:
        super().__init__()
        w_ih, w_hh, b_ih, b_hh = layer.parameters()
        self.params = [qops.linear_prepack(w_ih, b_ih), qops.linear_prepack(w_hh, b_hh)]
        self.reduce_range = reduce_range
        self.size = layer.hidden_size

    def forward(self, input: Tensor) -> tuple[Tensor, ...]:
        zeros = input.new_zeros(1, input.size(1), self.size)
        return qops.quantized_lstm(
            input,
            (zeros, zeros),
            self.params,
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=False,
            bidirectional=False,
            batch_first=False,
            reduce_range=self.reduce_range,
        )


@dataclass
class Case:
    work: str
    floor: float
    layer: nn.Module
    input: Tensor
    convert: Callable[[Any, bool], Linear | LSTM]
    to_onnx: Callable[[Any, Tensor], Callable[[], Any]]


def lstm_case(length: int, batch: int, size: int, floor: float) -> Case:
    work = f"LSTM, {length} steps, batch {batch}, {size} wide"
    input = torch.randn(length, batch, size)
    return Case(work, floor, nn.LSTM(size, size), input, LSTM, onnx_peer.lstm)


def linear_case(rows: int, depth: int, channels: int, floor: float) -> Case:
    work = f"linear {rows} x {depth} x {channels}"
    layer, input = nn.Linear(depth, channels), torch.randn(rows, depth)
    return Case(work, floor, layer, input, Linear, onnx_peer.linear)


def flat_output(result: Any) -> Tensor:
    return torch.as_tensor(result[0] if isinstance(result, tuple) else result).flatten()


def measure(case: Case) -> tuple[list[str], list[str]]:
    """A row of times, and a row of errors and sizes."""
    quantize_dynamic: Any = torch.ao.quantization.quantize_dynamic
    ours = case.convert(case.layer, True)
    rivals: list[Callable[[], object]] = [
        partial(quantize_dynamic(nn.Sequential(case.layer))[0], case.input),
        case.to_onnx(case.layer, case.input),
        partial(ours, case.input),
        partial(case.convert(case.layer, False), case.input),
    ]
    times = in_turn(*rivals)
    ratios = (
        against_floor(times[0] / times[2], case.floor),
        f"{times[1] / times[2]:.2f}x",
    )

    exact = flat_output(case.layer(case.input))
    errors = [torch.dist(flat_output(run()), exact) / exact.norm() for run in rivals]
    weights = sum(p.numel() for p in case.layer.parameters() if p.dim() == 2)
    size = sum(packed.nbytes for packed in ours.params) / weights
    return (
        [case.work, *map(microseconds, times), *ratios],
        [case.work, *(f"{error:.2%}" for error in errors), f"{size:.3f}"],
    )


def peak_growth(work: Callable[[], object]) -> int:
    """The most bytes that the process gains during `work`, as Linux counts them."""

    def peak() -> int:
        status = Path("/proc/self/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024

    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak()
    work()
    return peak() - before


def print_memory() -> None:
    layer, rows = LSTM(nn.LSTM(256, 256), reduce_range=True), []
    for length in 5_000, 10_000, 20_000:
        input = torch.randn(length, 8, 256)
        growth = peak_growth(partial(layer, input))
        rows.append(
            [f"{length:,}", f"{growth / 2**20:.0f} MiB", f"{growth / input.nbytes:.2f}"]
        )
    header = "steps", "memory, with the output", "over the input's size"
    print_table("LSTM, batch 8, 256 wide", header, rows)


def run() -> None:
    warnings.filterwarnings("ignore", message="(?s).*deprecated")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cases = [
        lstm_case(100, 1, 256, floor=3),
        lstm_case(50, 8, 256, floor=1.4),
        lstm_case(50, 32, 512, floor=1.1),
        linear_case(1, 768, 768, floor=1.8),
        linear_case(128, 768, 3072, floor=1.1),
    ]
    with torch.no_grad():
        times, errors = zip(*map(measure, cases), strict=True)
    names = "work", "torch", "ONNX Runtime", "qops", "qops, 8 bits"
    print_table(
        f"dynamic int8, 1 thread, {qops.cpu_capability()} kernels, "
        f"ONNX Runtime {onnx_peer.onnxruntime.__version__}",
        (*names, "torch / qops", "ONNX Runtime / qops"),
        times,
    )
    print_table("relative error against float32", (*names, "bytes a weight"), errors)
    if sys.platform == "linux":
        print_memory()
