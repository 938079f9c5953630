"""int8 recurrent and linear layers, beside torch's and ONNX Runtime's dynamic int8."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import qops
from bench import chart, onnx_peer, torch_peer
from bench.peak import measure_peaks
from bench.timing import (
    against_floor,
    median_ratio,
    microseconds,
    on_threads,
    print_table,
)

THREADS = 1, 2
PEERS = "torch", "ONNX Runtime"

# Steps, batch and width.
RECURRENT = [
    (100, 1, 70),
    (100, 1, 256),
    (50, 4, 130),
    (50, 8, 256),
    (20, 5, 1000),
    (30, 19, 300),
    (20, 32, 512),
    (10, 64, 1024),
]
# Rows, inputs and outputs.
LINEAR = [
    (1, 250, 130),
    (1, 768, 768),
    (1, 1021, 1003),
    (16, 300, 500),
    (47, 1021, 1003),
    (128, 768, 3072),
    (301, 130, 515),
    (512, 1024, 1024),
]
# From this many operations on, two threads must give 1.7 times the speed of one.
LARGE = 5e8


@dataclass
class Case:
    work: str
    layer: nn.Module
    input: Tensor
    to_onnx: Callable[[Any, Tensor], Callable[[], Any]] | None
    floors: dict[str, float]

    @property
    def operations(self) -> int:
        weights = sum(p.numel() for p in self.layer.parameters() if p.dim() == 2)
        return 2 * weights * self.input.numel() // self.input.size(-1)

    @property
    def least_gain(self) -> float:
        """From a second thread."""
        return 1.7 if self.operations >= LARGE else 1


@dataclass
class Result:
    """On one number of threads, by library."""

    samples: dict[str, list[float]]
    errors: dict[str, float]

    @property
    def seconds(self) -> dict[str, float]:
        return {name: statistics.median(times) for name, times in self.samples.items()}

    def ratio(self, peer: str) -> float:
        if peer not in self.samples:
            return math.nan
        return median_ratio(self.samples[peer], self.samples["qops"])

    def gain_over(self, other: "Result") -> float:
        return median_ratio(other.samples["qops"], self.samples["qops"])


def recurrent_case(kind: type[nn.RNNBase], steps: int, batch: int, size: int) -> Case:
    return Case(
        f"{kind.__name__} {steps} x {batch} x {size}",
        kind(size, size),  # type: ignore[arg-type, call-arg]
        torch.randn(steps, batch, size),
        onnx_peer.lstm if kind is nn.LSTM else None,
        {"torch": 3 if batch == 1 else 1.4 if batch <= 8 else 1.1, "ONNX Runtime": 1},
    )


def linear_case(rows: int, depth: int, channels: int) -> Case:
    return Case(
        f"linear {rows} x {depth} x {channels}",
        nn.Linear(depth, channels),
        torch.randn(rows, depth),
        onnx_peer.linear,
        dict(zip(PEERS, (1.8, 0.9) if rows == 1 else (1.1, 0.95), strict=True)),
    )


def flat_output(result: Any) -> Tensor:
    return torch.as_tensor(result[0] if isinstance(result, tuple) else result).flatten()


def measure(case: Case, rounds: int = 21) -> list[Result]:
    """One for each of THREADS, from the same rounds."""
    theirs = torch_peer.quantize_dynamic(nn.Sequential(case.layer))[0]
    ours = getattr(qops.nn, type(case.layer).__name__).from_float(case.layer)
    rivals: dict[int, dict[str, Callable[[], object]]] = {}
    for threads in THREADS:
        torch.set_num_threads(threads)
        rivals[threads] = {"torch": partial(theirs, case.input)}
        if case.to_onnx:
            rivals[threads]["ONNX Runtime"] = case.to_onnx(case.layer, case.input)
        rivals[threads]["qops"] = partial(ours, case.input)
    exact = flat_output(case.layer(case.input))
    errors = {
        name: float(torch.dist(flat_output(rival()), exact) / exact.norm())
        for name, rival in rivals[THREADS[0]].items()
    }
    return [Result(each, errors) for each in on_threads(rivals, rounds).values()]


def row(case: Case, result: Result, peak: float | None) -> list[str]:
    seconds = result.seconds
    times = (
        (
            f"{microseconds(seconds[name])}, {result.errors[name]:.1%}"
            if name in seconds
            else ""
        )
        for name in (*PEERS, "qops")
    )
    ratios = (
        against_floor(result.ratio(peer), case.floors[peer]) if peer in seconds else ""
        for peer in PEERS
    )
    share = f"{case.operations / seconds['qops'] / peak:.0%}" if peak else ""
    return [case.work, *times, *ratios, share]


def print_results(
    cases: list[Case], results: list[list[Result]], index: int, peak: float | None
) -> None:
    header = ["work", *PEERS, "qops", *(f"over {peer}" for peer in PEERS), "of peak"]
    rows = []
    for case, each in zip(cases, results, strict=True):
        rows.append(row(case, each[index], peak))
        if index > 0:
            gain = each[index].gain_over(each[0])
            rows[-1].append(against_floor(gain, case.least_gain))
    if index > 0:
        header.append("over one thread")
    title = f"{THREADS[index]} thread{'s' * (index > 0)}: time, and error"
    print_table(title + (f"; peak {peak / 1e9:.0f} GOPS" if peak else ""), header, rows)
    lead = statistics.geometric_mean(
        min(each[index].ratio(peer) for peer in PEERS if peer in each[index].seconds)
        for each in results
    )
    print(f"\nOver the fastest peer, in the geometric mean: {against_floor(lead, 1.2)}")


def run() -> None:
    torch.manual_seed(0)
    cases = [
        *(recurrent_case(nn.LSTM, *sizes) for sizes in RECURRENT),
        *(recurrent_case(nn.GRU, *sizes) for sizes in RECURRENT[1::2]),
        *(linear_case(*sizes) for sizes in LINEAR),
    ]
    isa = qops.cpu_capability()
    title = f"Dynamic int8 layers, {isa} kernels"
    print(f"\n{title}, ONNX Runtime {onnx_peer.onnxruntime.__version__}")
    peaks = measure_peaks(isa, THREADS)
    with torch.no_grad():
        results = [measure(case) for case in cases]
    panels = {}
    for index, threads in enumerate(THREADS):
        print_results(cases, results, index, peaks[index] if peaks else None)
        panels[f"threads: {threads}"] = {
            peer: [each[index].ratio(peer) for each in results] for peer in PEERS
        }
    file = Path(__file__).parents[1] / "build" / f"layers-{isa}.svg"
    chart.draw(file, title, [case.work for case in cases], panels)
