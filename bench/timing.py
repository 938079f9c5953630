"""Times rivals in turn, so that a slow moment of the machine falls on all of them."""

import os
import platform
import re
import statistics
import time
import timeit
from collections.abc import Callable, Mapping, Sequence
from importlib import metadata
from pathlib import Path


def in_turn(
    *rivals: Callable[[], object], rounds: int = 25, seconds: float = 0.02
) -> list[float]:
    """Each one's median seconds a call, over rounds that last about `seconds` each."""
    timers = [timeit.Timer(rival) for rival in rivals]
    for timer in timers:
        timer.timeit(3)
    counts = [max(1, round(seconds * 5 / timer.timeit(5))) for timer in timers]
    samples = [
        [timer.timeit(n) / n for timer, n in zip(timers, counts, strict=True)]
        for _ in range(rounds)
    ]
    return [statistics.median(times) for times in zip(*samples, strict=True)]


def on_threads(
    rivals: Mapping[int, Mapping[str, Callable[[], object]]],
    rounds: int,
    seconds: float = 0.01,
) -> dict[int, dict[str, list[float]]]:
    """Seconds a call in each round, for named rivals on some numbers of threads."""
    import torch  # the generator's benchmarks do without it

    def sample(threads: int, rival: Callable[[], object]) -> float:
        torch.set_num_threads(threads)
        rival()  # wakes its threads, and fills the cache
        start, calls = time.perf_counter(), 0
        while (taken := time.perf_counter() - start) < seconds:
            rival()
            calls += 1
        # A pool of threads spins for a while after its work, on the next rival's core.
        limit = time.perf_counter() + 0.2
        while threads > 1 and time.perf_counter() < limit and _is_busy():
            pass
        return taken / calls

    samples: dict[int, dict[str, list[float]]] = {threads: {} for threads in rivals}
    for _ in range(rounds):
        for threads, named in rivals.items():
            for name, rival in named.items():
                samples[threads].setdefault(name, []).append(sample(threads, rival))
    return samples


def median_ratio(slower: Sequence[float], faster: Sequence[float]) -> float:
    """Taken round by round, since the machine's speed drifts between rounds."""
    return statistics.median(a / b for a, b in zip(slower, faster, strict=True))


def _is_busy() -> bool:
    """Whether another thread of this process is running."""
    before = time.process_time()
    time.sleep(0.005)
    return time.process_time() - before > 0.001


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.{0 if seconds >= 1e-4 else 1}f} µs"


def against_floor(ratio: float, floor: float | None) -> str:
    if floor is None:
        return f"{ratio:.2f}x"
    return f"{ratio:.2f}x ({'meets' if ratio >= floor else 'MISSES'} {floor:g}x)"


def print_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]]
) -> None:
    """As Markdown, for the documentation."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print(f"\n{title}\n")
    for row in header, ["-" * width for width in widths], *rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print(f"| {' | '.join(cells)} |", flush=True)


def describe_machine() -> str:
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    model = re.search(r"^model name\s*: (.*)$", text, re.MULTILINE)
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, torch {metadata.version('torch')}"
    )
