"""Writes the header that declares the kernels which no other does."""

from collections.abc import Sequence
from pathlib import Path

from opsmith.diagnostics import Failure
from opsmith.importing.found import Declaration


def add_to_header(path: Path, declarations: Sequence[Declaration]) -> None:
    """What the file has stays: the `m.impl` of an earlier import is gone by now."""
    headers = sorted({header for each in declarations for header in each.headers})
    groups = (
        ["#pragma once"],
        [f"#include <{header}>" for header in headers],
        [*dict.fromkeys(each.text for each in declarations)],
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+", encoding="utf-8", errors="replace") as file:
            file.seek(0)
            present = file.read()
            for group in groups:
                if missing := [line for line in group if line not in present]:
                    file.write("\n" * bool(file.tell()) + "\n".join(missing) + "\n")
    except OSError as error:
        help = "give --declare a header that can be written"
        raise Failure(f"cannot write {path}: {error.strerror}", help) from None
