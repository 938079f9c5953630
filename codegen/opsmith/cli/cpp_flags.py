"""The compiler's flags, for the commands that read C++."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path

from opsmith.diagnostics import Failure
from opsmith.importing.cpp.options import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for flag, name, metavar, help in (
        ("-I", "folders", "DIR", "a folder of the library's headers"),
        ("-D", "defined", "MACRO[=VALUE]", "a macro that every build defines"),
        ("-U", "undefined", "MACRO", "a macro that no build defines"),
    ):
        parser.add_argument(
            flag, dest=name, action="append", default=[], metavar=metavar, help=help
        )


def options(arguments: argparse.Namespace, sources: Sequence[Path]) -> Options:
    if (arguments.folders or arguments.defined or arguments.undefined) and not sources:
        raise Failure("-I, -D and -U have no effect here", "they are for C++ sources")
    return Options(_folders(arguments.folders), _flags(arguments))


def _folders(names: Sequence[str]) -> list[Path]:
    for name in names:
        if not os.path.isdir(name):
            raise Failure(f"{name} is not a folder", "-I takes a folder of headers")
    return [*map(Path, names)]


def _flags(arguments: argparse.Namespace) -> dict[str, str | None]:
    flags: dict[str, str | None] = dict.fromkeys(arguments.undefined)
    for flag in arguments.defined:
        name, equals, value = flag.partition("=")
        if name in arguments.undefined:
            raise Failure(f"`{name}` is given to both -D and -U", "keep one of the two")
        flags[name] = value if equals else "1"
    for name in flags:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            help = "write -D NAME, -D NAME=VALUE or -U NAME"
            raise Failure(f"`{name}` cannot be a macro's name", help)
    return flags
