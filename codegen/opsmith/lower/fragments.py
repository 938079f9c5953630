"""Handwritten pieces of stub, for what no schema can say."""

import ast
from dataclasses import dataclass

from opsmith.diagnostics import Failure, Source


@dataclass(frozen=True)
class Fragment:
    text: str = ""
    names: frozenset[str] = frozenset()
    """The functions that it declares, which replace the generated ones."""


def read_fragment(source: Source) -> Fragment:
    try:
        body = ast.parse(source.text).body
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None) or 1
        raise Failure(f"{source.name}:{line}: not a valid stub", "mend it") from None
    names = (node.name for node in body if isinstance(node, ast.FunctionDef))
    return Fragment("\n".join(source.lines).strip("\n") + "\n", frozenset(names))
