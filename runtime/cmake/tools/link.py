"""Runs the linker, and says which operator a missing kernel belongs to.

Usage: link.py HANDWRITTEN_TSV LINKER ARGUMENT...
"""

import re
import subprocess
import sys
from pathlib import Path


def main(listing: str, *command: str) -> int:
    linked = subprocess.run(
        command, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    sys.stderr.write(linked.stderr)
    # Before "undefined", a line may name the function that makes the call.
    missing = " ".join(
        line.partition("undefined")[2] for line in linked.stderr.splitlines()
    )
    for row in Path(listing).read_text().splitlines()[1:] if linked.returncode else []:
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
