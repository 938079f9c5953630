"""Files, places in them, and strings that remember where they were written."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

# What YAML counts as the end of a line, so that our numbers are its parser's.
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    text: str = field(repr=False)

    @cached_property
    def lines(self) -> list[str]:
        return _LINE_BREAK.split(self.text)

    def span(self, start: int, end: int) -> "Span":
        """The place of `text[start:end]`, which lies on one line."""
        before = _LINE_BREAK.split(self.text[:start])
        line, column = len(before), len(before[-1]) + 1
        return Span(self, line, column, line, column + end - start)


class Span(NamedTuple):
    """A range of characters. Lines and columns count from 1; the end is exclusive."""

    source: Source
    line: int
    column: int
    end_line: int
    end_column: int

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


class Text(NamedTuple):
    """A YAML scalar: its value after unquoting and folding, and where it stands."""

    value: str
    span: Span
    is_block: bool = False

    def part(self, start: int, end: int) -> "Text":
        """`value[start:end]`, with the place where those characters were written."""
        value = self.value[start:end]
        source, line, column, end_line, end_column = self.span
        if line == end_line and end_column - column == len(self.value):
            return Text(value, Span(source, line, column + start, line, column + end))
        indices, places = _all_places(self)
        first, stop = (bisect_left(indices, i) for i in (start, max(end, start + 1)))
        if stop == 0:
            return Text(value, self.span)
        line, column = places[stop - 1]
        if first == stop:
            return Text(value, Span(source, line, column + 1, line, column + 2))
        return Text(value, Span(source, *places[first], line, column + 1))

    def _places(self) -> Iterator[tuple[int, tuple[int, int]]]:
        """Pairs each visible character of the value with its line and column.

        Quoting and folding only add characters and change white space, so the
        value's visible characters appear in the source in the same order.
        """
        written = self._written()
        for index, character in enumerate(self.value):
            if not character.isspace():
                place = next((at for at, seen in written if seen == character), None)
                if place is None:
                    return
                yield index, place

    def _written(self) -> Iterator[tuple[tuple[int, int], str]]:
        source, first_line, first_column, end_line, end_column = self.span
        if self.is_block:
            first_line, first_column = first_line + 1, 1
        for line in range(first_line, min(end_line, len(source.lines)) + 1):
            skipped = first_column - 1 if line == first_line else 0
            stop = end_column if line == end_line else None
            written = source.lines[line - 1][skipped:stop]
            for column, seen in enumerate(written, skipped):
                yield (line, column + 1), seen


@lru_cache(maxsize=8)
def _all_places(text: Text) -> tuple[list[int], list[tuple[int, int]]]:
    pairs = list(text._places())
    return [index for index, _ in pairs], [place for _, place in pairs]
