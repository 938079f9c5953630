"""How C++ sources are to be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    include_folders: Sequence[Path]
    flags: Mapping[str, str | None]
    """The value of each -D, and None for each -U."""
    keeps_kernels: bool = False
    """Whether every kernel stays registered by hand, so that only its key is read."""
    header: Path | None = None
    """Where to declare the kernels that are in no header."""
