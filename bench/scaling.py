"""How the generator's time and memory grow with its input, and past its limits."""

from pathlib import Path

from bench.processes import measure
from bench.timing import print_table

_OPERATOR = """\
- func: f{0}(Tensor self, int n=1) -> Tensor
  meta: return self.new_empty(self.size(0) * n)
  dispatch: {{CPU: f{0}_cpu}}
"""
_OVERLOAD = "- func: f.o{0}(Tensor self, int k{0}{1}) -> Tensor\n"
_ALIASES = "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
_DOUBLING = f"{'(' * 28}n{' or 1)' * 28}"


def _row(
    work: str, arguments: str, files: dict[str, str], exit_code: int = 0
) -> list[str]:
    def command(folder: Path) -> list[str]:
        for name, text in files.items():
            (folder / name).write_text(text)
        return ["-m", "opsmith", *arguments.split(), "--namespace=demo"]

    seconds, megabytes = measure(command, exit_code)
    return [work, f"{seconds:.1f} s", f"{megabytes:.0f} MB"]


def run() -> None:
    rows = []
    for count in (6_250, 25_000):
        files = {"new.yaml": "".join(map(_OPERATOR.format, range(count)))}
        rows.append(_row(f"generate, {count:,} operators", "generate new.yaml", files))
    for count in (250, 1_000):
        files = {
            name: "".join(_OVERLOAD.format(n, added) for n in range(count))
            for name, added in (("old.yaml", ""), ("new.yaml", ", int added=0"))
        }
        work = f"compat, {count:,} overloads of one name, all changed"
        rows.append(_row(work, "compat new.yaml --against old.yaml", files))
    refused = {
        "aliases for 9^12 values": f"- &a0 x\n{_ALIASES}",
        "an expression of 2^28 parts": _OPERATOR.format(0).replace(
            "* n", f"* {_DOUBLING}"
        ),
    }
    for what, text in refused.items():
        rows.append(
            _row(f"refusing {what}", "generate new.yaml", {"new.yaml": text}, 1)
        )
    print_table("Large and hostile files", ("work", "time", "peak memory"), rows)
