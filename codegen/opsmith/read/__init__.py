"""From YAML files to a checked library."""

from opsmith.read.library import read_library
from opsmith.read.sources import decode, load

__all__ = ["decode", "load", "read_library"]
