"""The `formula:` operators, beside their own bodies, torch's kernels and a copy."""

import importlib
import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import qops
from bench.timing import (
    against_floor,
    median_ratio,
    microseconds,
    on_threads,
    print_table,
)

SHAPES = ((1, 256), (64, 1000), (512, 4096), (4096, 8192))
DTYPES = (torch.float32, torch.bfloat16)
THREADS = (1, 2)
_Call = Callable[[], object]


def _arguments(shape: Sequence[int], dtype: torch.dtype) -> dict[str, tuple[Any, ...]]:
    """Every one that each operator has, since a body has no defaults."""
    x, residual = torch.randn(2, *shape).to(dtype)
    weight, bias = torch.randn(2, shape[-1]).to(dtype)
    group = 128 if shape[-1] % 128 == 0 else 40
    return {
        "rms_norm": (x, weight, 1e-6),
        "add_rms_norm": (x, residual, weight, 1e-6),
        "layer_norm": (x, [shape[-1]], weight, bias, 1e-5),
        "softmax": (x, -1),
        "silu_and_mul": (x,),
        "gelu_and_mul": (x, "none"),
        "quantize_per_token": (x, torch.int8),
        "quantize_per_group": (x, group, torch.float8_e4m3fn),
        "rms_norm_quantize": (x, weight, 1e-6, torch.int8, None),
    }


def _race(
    ours: _Call, peers: Callable[[], Sequence[_Call]], threads: int
) -> tuple[float, float]:
    """Our time, and that of the fastest peer over ours."""
    torch.set_num_threads(threads)
    rivals = {str(index): call for index, call in enumerate((ours, *peers()))}
    own, *others = on_threads({threads: rivals}, rounds=5, seconds=0.004)[
        threads
    ].values()
    return statistics.median(own), min(median_ratio(each, own) for each in others)


def _body(name: str, arguments: tuple[Any, ...]) -> list[_Call]:
    """Eager, and compiled for these very shapes and this number of threads."""
    body = getattr(importlib.import_module("qops._bodies"), f"{name}_body").body
    torch.compiler.reset()
    compiled = torch.compile(body, dynamic=False, fullgraph=True)
    return [partial(body, *arguments), partial(compiled, *arguments)]


def _table(
    title: str,
    cases: Iterator[tuple[str, _Call, Callable[[], Sequence[_Call]]]],
    floor: float | None,
) -> list[float]:
    rows: dict[tuple[str, int], list[str]] = {}
    ratios = []
    for name, ours, peers in cases:
        for threads in THREADS:
            time, ratio = _race(ours, peers, threads)
            ratios.append(ratio)
            row = rows.setdefault((name, threads), [name, str(threads)])
            row.append(f"{microseconds(time)}, {against_floor(ratio, floor)}")
    shapes = SHAPES[-(len(next(iter(rows.values()))) - 2) :]
    print_table(
        title,
        ("operator", "threads", *(f"{r} x {c}" for r, c in shapes)),
        [*rows.values()],
    )
    return ratios


def _label(name: str, dtype: torch.dtype) -> str:
    return f"{name}, {str(dtype).removeprefix('torch.')}"


def _beside_bodies() -> Iterator[tuple[str, _Call, Callable[[], Sequence[_Call]]]]:
    for dtype in DTYPES:
        for shape in SHAPES:
            for name, arguments in _arguments(shape, dtype).items():
                ours = partial(getattr(qops, name), *arguments)
                yield _label(name, dtype), ours, partial(_body, name, arguments)


def _beside_kernels() -> Iterator[tuple[str, _Call, Callable[[], Sequence[_Call]]]]:
    def alone(function: Any, *arguments: Any) -> Callable[[], Sequence[_Call]]:
        return lambda: [partial(function, *arguments)]

    for shape in SHAPES:
        for dtype in DTYPES:
            given = _arguments(shape, dtype)
            x, weight, eps = given["rms_norm"]
            theirs = {
                "layer_norm": alone(F.layer_norm, *given["layer_norm"]),
                "softmax": alone(torch.softmax, *given["softmax"]),
                "rms_norm": alone(F.rms_norm, x, [shape[-1]], weight, eps),
            }
            for name, peer in theirs.items():
                yield _label(name, dtype), partial(
                    getattr(qops, name), *given[name]
                ), peer
        codes = torch.quantize_per_tensor(torch.randn(shape), 0.03, 120, torch.quint8)
        vectors = torch.randn(2, shape[-1])
        quantized = {
            "layer_norm": (codes, [shape[-1]], *vectors, 1e-5, 0.05, 128),
            "softmax": (codes, -1, 1 / 256, 0),
        }
        for name, arguments in quantized.items():
            peer = alone(getattr(torch.ops.quantized, name), *arguments)
            yield _label(name, torch.quint8), partial(
                getattr(qops, name), *arguments
            ), peer


def _beside_copies() -> Iterator[tuple[str, _Call, Callable[[], Sequence[_Call]]]]:
    """Both write to memory that they have touched before, and move as many bytes."""

    def copy(total: int) -> Sequence[_Call]:
        source, target = torch.ones(2, total // 8)
        return [partial(target.copy_, source)]

    for dtype in DTYPES:
        for name, arguments in _arguments(SHAPES[-1], dtype).items():
            if "norm" in name.removeprefix("add_rms_norm") or "quantize" in name:
                function = getattr(qops, name)
                results = function(*arguments)
                outs = (
                    {"out": results}
                    if isinstance(results, Tensor)
                    else dict(zip(("out0", "out1"), results, strict=True))
                )
                total = sum(each.nbytes for each in (arguments[0], *outs.values()))
                yield _label(name, dtype), partial(
                    function, *arguments, **outs
                ), partial(copy, total)


def _summary(ratios: list[float], floor: float) -> str:
    mean = against_floor(statistics.geometric_mean(ratios), floor)
    return f"\nGeometric mean {mean}, from {min(ratios):.2f}x to {max(ratios):.2f}x."


@torch.no_grad()
def run() -> None:
    torch.manual_seed(0)
    # Inductor's cache would hand a run that is held to AVX2 the loops of AVX-512.
    torch.compiler.config.cache_key_tag += torch.backends.cpu.get_cpu_capability()
    ours = f"formulas, {qops.cpu_capability()}: our time, and"
    title = f"{ours} the faster of the body eager and compiled / qops"
    print(_summary(_table(title, _beside_bodies(), 1), 1))
    print(
        _summary(
            _table(f"{ours} torch's own kernel / qops", _beside_kernels(), None), 1
        )
    )
    print(_summary(_table(f"{ours} a copy / qops", _beside_copies(), 0.7), 0.7))
