"""Runs the linker, and says which operator a missing kernel belongs to.

Usage: link.py HANDWRITTEN_TSV LINKER ARGUMENT...
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path


def undefined_in(command: tuple[str, ...]) -> set[str]:
    """The linker stops at the first missing function whose address is taken."""
    objects = [word for word in command if word.endswith((".o", ".a"))]
    if not objects or not shutil.which("nm"):
        return set()
    listed = subprocess.run(
        ["nm", "-C", *objects], capture_output=True, text=True, errors="replace"
    ).stdout
    defined = re.findall(r"(?m)^\w+ [A-Z] (.*)", listed)
    return {*re.findall(r"(?m)^ +U (.*)", listed)} - {*defined}


def main(listing: str, *command: str) -> int:
    linked = subprocess.run(
        command, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    sys.stderr.write(linked.stderr)
    if not linked.returncode:
        return 0
    # Before "undefined", a line may name the function that makes the call.
    named = [line.partition("undefined")[2] for line in linked.stderr.splitlines()]
    missing = " ".join([*named, *undefined_in(command)])
    for row in Path(listing).read_text().splitlines()[1:]:
        name, operator, purpose, signature = row.split("\t")
        if re.search(rf"(?<![\w:]){name}[(\[]", missing):
            print(
                f"error: {purpose} needs a function that no source defines:\n"
                f"    {signature}\n"
                f"  help: `opsmith scaffold {operator}` writes a skeleton of it",
                file=sys.stderr,
            )
    return linked.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
