"""Fuzzes the generator with atheris: `python -m fuzz TARGET [libFuzzer's flags]`."""

import sys

import atheris

with atheris.instrument_imports(include=["opsmith", "fuzz"]):
    from fuzz.targets import TARGETS

target = TARGETS[sys.argv.pop(1)]
atheris.Setup(sys.argv, target)
atheris.Fuzz()
