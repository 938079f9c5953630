"""The compiler of `meta:` blocks: parses and type-checks Python, and never runs it."""

from opsmith.meta.compiler import compile_rule, returns_values
from opsmith.meta.definitions import Definitions

__all__ = ["Definitions", "compile_rule", "returns_values"]
