"""Refuses a change to a list that has a second name.

In Python both names would see it; in C++, where lists are values, one would.
"""

import ast
from collections.abc import Iterator
from contextlib import contextmanager

from opsmith.diagnostics import Report
from opsmith.meta.syntax import Block
from opsmith.model.shape_rule import (
    Apply,
    Call,
    Container,
    Expression,
    Input,
    Local,
    Op,
)

_PASSES_ON = (Op.VALUE, Op.SOME, Op.CHOOSE)


def _origins(value: Expression) -> Iterator[Input | Local]:
    """The variables whose very list the value may be."""
    if value.type.container is not Container.LIST:
        return
    if isinstance(value, Input | Local):
        yield value
    elif isinstance(value, Call) or (
        isinstance(value, Apply) and value.operation in _PASSES_ON
    ):
        for operand in value.operands:
            yield from _origins(operand)


class Sharing:
    def __init__(self) -> None:
        self._shared: list[tuple[set[Input | Local], ast.expr | ast.stmt]] = []
        self._changes: list[Local] = []
        self._places: list[ast.expr | ast.stmt] = []

    def assigned(
        self, target: Local, value: Expression, node: ast.expr | ast.stmt
    ) -> None:
        if others := set(_origins(value)) - {target}:
            self._shared.append(({target, *others}, node))

    def changed(self, variable: Local) -> None:
        self._changes.append(variable)

    @contextmanager
    def iterating(self, values: Expression, node: ast.expr) -> Iterator[None]:
        before = len(self._changes)
        yield
        if set(_origins(values)).intersection(self._changes[before:]):
            self._places.append(node)

    def report(self, block: Block, report: Report) -> None:
        shared = [node for names, node in self._shared if names & set(self._changes)]
        for node in self._places + shared:
            what = "changing a list that is shared like this"
            help = "copy it with `list(...)`"
            report.add(block.unsupported(node, what, help).diagnostic)
