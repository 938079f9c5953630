"""Decides whether one preprocessor condition holds wherever another does."""

import itertools
import math
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Mapping

# What a build gives a macro or a test that is not understood; None is undefined.
_Build = Mapping[str, int | None]
_Test = Callable[[_Build], bool]

_MOST_BUILDS = 20_000
_DEEPEST = 50
_ORDERINGS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_DEFINED = re.compile(r"defined\((\w+)\)")
_COMPARISON = re.compile(r"([A-Za-z_]\w*)(?:([<>=!]=|[<>])(0|[1-9]\d{0,17}))?")


def implies(old: str, new: str) -> bool:
    """False where it cannot tell. An empty condition always holds."""
    if new in ("", old):
        return True
    values: dict[str, set[int | None]] = defaultdict(lambda: {None, 0, 1})
    before, after = (_parse(_compact(each or "1"), values) for each in (old, new))
    if math.prod(map(len, values.values())) > _MOST_BUILDS:
        return False
    choices = itertools.product(*values.values())
    builds = (dict(zip(values, choice, strict=True)) for choice in choices)
    return all(after(build) for build in builds if before(build))


def _compact(condition: str) -> str:
    return "".join(re.sub(r"\bdefined\s+(\w+)", r"defined(\1)", condition).split())


def _parse(text: str, values: dict[str, set[int | None]], depth: int = 0) -> _Test:
    """Adds to `values` those of each macro at which the test may change."""
    outline = _outline(text) if depth < _DEEPEST else "?"
    mark = next((each for each in ("?", "||", "&&") if each in outline), "")
    if mark in ("||", "&&"):
        cuts = [-2, *(found.start() for found in re.finditer(re.escape(mark), outline))]
        ends = itertools.pairwise([*cuts, len(text)])
        parts = [_parse(text[a + 2 : b], values, depth + 1) for a, b in ends]
        join = any if mark == "||" else all
        return lambda build: join(part(build) for part in parts)
    if re.fullmatch(r"\( *\)", outline):
        return _parse(text[1:-1], values, depth + 1)
    if re.fullmatch(r"!+\w*(\( *\))?", outline):
        opposite = _parse(text[1:], values, depth + 1)
        return lambda build: not opposite(build)
    return _simple_test(text, values)


def _simple_test(text: str, values: dict[str, set[int | None]]) -> _Test:
    if text in ("0", "1"):
        return lambda build: text == "1"
    if defined := _DEFINED.fullmatch(text):
        values[defined[1]].add(None)
        return lambda build: build[defined[1]] is not None
    comparison = _COMPARISON.fullmatch(text)
    name, ordering, digits = comparison.groups() if comparison else (text, None, None)
    number = int(digits or 0)
    values[name] |= {number - 1, number, number + 1} if ordering else {number}
    return lambda build: bool(_ORDERINGS[ordering or "!="](build[name] or 0, number))


def _outline(text: str) -> str:
    """With what is inside parentheses blanked."""
    depth, kept = 0, []
    for character in text:
        depth -= character == ")"
        kept.append(" " if depth else character)
        depth += character == "("
    return "".join(kept)
