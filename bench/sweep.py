"""The layers' floors again, on random sizes that no kernel was tuned for."""

import random
import statistics
from collections.abc import Callable

import torch
from torch import nn

from bench.layers import PEERS, THREADS, Case, linear_case, measure, recurrent_case
from bench.timing import against_floor, print_table

CASES_OF_EACH_KIND = 10
ROUNDS = 9

_draw = random.Random(0).randint


def _recurrent(batches: tuple[int, int], widest: int) -> Case:
    kind = nn.LSTM if _draw(0, 2) else nn.GRU
    return recurrent_case(kind, _draw(10, 30), _draw(*batches), _draw(32, widest))


KINDS: dict[str, Callable[[], Case]] = {
    "recurrent, batch 1": lambda: _recurrent((1, 1), 256),
    "recurrent, batch 4 to 8": lambda: _recurrent((4, 8), 1024),
    "recurrent, batch 9 to 64": lambda: _recurrent((9, 64), 1024),
    "linear, one row": lambda: linear_case(1, _draw(32, 1024), _draw(32, 1024)),
    "linear, 16 to 512 rows": lambda: linear_case(
        _draw(16, 512), _draw(32, 2048), _draw(32, 2048)
    ),
}


def _row(kind: str, rival: str, found: list[tuple[float, float, str]]) -> list[str]:
    """`found` has a ratio, its floor and the work, for each measurement."""
    ratio, floor, work = min(found, key=lambda each: each[0] / each[1])
    mean = statistics.geometric_mean(each[0] for each in found)
    met = f"{sum(each[0] >= each[1] for each in found)} of {len(found)}"
    return [kind, rival, f"{mean:.2f}x", met, f"{against_floor(ratio, floor)}: {work}"]


def run() -> None:
    torch.manual_seed(0)
    rows = []
    for kind, make_case in KINDS.items():
        cases = [make_case() for _ in range(CASES_OF_EACH_KIND)]
        with torch.no_grad():
            measured = [(case, measure(case, ROUNDS)) for case in cases]
        for peer in PEERS:
            found = [
                (result.ratio(peer), case.floors[peer], f"{case.work} on {threads}")
                for case, results in measured
                for threads, result in zip(THREADS, results, strict=True)
                if peer in result.samples
            ]
            rows.append(_row(kind, peer, found))
        gains = [
            (two.gain_over(one), c.least_gain, c.work) for c, (one, two) in measured
        ]
        rows.append(_row(kind, "one thread", gains))
    header = "work", "over", "geometric mean", "meet the floor", "nearest to it"
    print_table("Random sizes, on one thread and on two", header, rows)
