"""opsmith beside torchgen, on PyTorch's own YAML. Each run is a whole process."""

import statistics
from importlib import resources
from pathlib import Path

from bench.processes import Command, measure
from bench.timing import against_floor, print_table

_ATEN = Path(str(resources.files("torchgen"))) / "packaged/ATen"
_YAML = str(_ATEN / "native/native_functions.yaml")
_TAGS = str(_ATEN / "native/tags.yaml")
_PARSE = "import sys, torchgen.gen as g; g.parse_native_yaml(*sys.argv[1:])"


def _torchgen(out: Path) -> list[str]:
    options = ["--per-operator-headers", "-s", str(_ATEN), "-d", str(out / "ATen")]
    folders = ["--aoti-install-dir", str(out / "aoti")]
    return ["-m", "torchgen.gen", *options, *folders]


def _opsmith(out: Path) -> list[str]:
    return ["-m", "opsmith", "generate", _YAML, "--namespace=aten", f"--out={out}"]


def _row(
    work: str, theirs: Command, ours: Command, rounds: int, floor: float
) -> list[str]:
    samples = [(*measure(theirs), *measure(ours)) for _ in range(rounds)]
    their_time, their_peak, time, peak = map(
        statistics.median, zip(*samples, strict=True)
    )
    return [
        work,
        f"{their_time:.2f} s, {their_peak:.0f} MB",
        f"{time:.2f} s, {peak:.0f} MB",
        against_floor(their_time / time, floor),
    ]


def run() -> None:
    rows = [
        _row(
            "lint; torchgen's import and parse",
            lambda _: ["-c", _PARSE, _YAML, _TAGS],
            lambda _: ["-m", "opsmith", "lint", _YAML],
            rounds=7,
            floor=1,
        ),
        _row("generate", _torchgen, _opsmith, rounds=3, floor=8),
    ]
    header = "work", "torchgen", "opsmith", "torchgen / opsmith"
    print_table("PyTorch's native_functions.yaml", header, rows)
