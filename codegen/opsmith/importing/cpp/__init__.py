"""Reads the operators that C++ sources register, without compiling them."""

from collections.abc import Sequence
from pathlib import Path

from opsmith.diagnostics import Failure
from opsmith.importing.cpp.files import Files
from opsmith.importing.cpp.options import Options
from opsmith.importing.cpp.registrations import RegistrationReader
from opsmith.importing.cpp.strays import report_strays
from opsmith.importing.cpp.units import read_units
from opsmith.importing.found import Found


def read_cpp(paths: Sequence[Path], options: Options, found: Found) -> None:
    files = Files(paths, options.include_folders)
    try:
        units = read_units(files, options.flags)
        RegistrationReader(units, files, options, found).read()
    except RecursionError:
        help = "name only the files that register operators"
        raise Failure("the sources nest too deep to be read", help) from None
    report_strays(units, found)
