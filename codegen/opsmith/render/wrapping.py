"""Breaks the long lines of generated code at their brackets.

Python is broken one item to a line with a trailing comma, a form that black keeps.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from opsmith.diagnostics.formats import columns

_CPP_WIDTH, _PYTHON_WIDTH = 100, 88
_LONG_CPP_LINE = re.compile(rf"^.{{{_CPP_WIDTH + 1},}}", re.MULTILINE)
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# Generated C++ compares through functions, so `<` and `>` are always brackets.
_CPP_TOKEN = re.compile(_STRING + r"|->|[(){}<>\[\],]")
_PYTHON_TOKEN = re.compile(_STRING + r"|[()\[\],]")
_PARAMETER = re.compile(r"(?P<name> +\w+: )(?P<type>[^=]+?)(?P<rest>( = .*)?,)")
_TOP_LEVEL_BAR = re.compile(r" \| (?![^\[]*\])")


@dataclass
class _Group:
    """A pair of brackets, by the offsets of both and of the commas between."""

    cuts: list[int] = field(default_factory=list)

    def split(self, line: str) -> tuple[str, list[str], str]:
        pairs = zip(self.cuts, self.cuts[1:], strict=False)
        items = [line[start + 1 : end].strip() for start, end in pairs]
        return line[: self.cuts[0] + 1], [*filter(None, items)], line[self.cuts[-1] :]

    @property
    def length(self) -> int:
        return self.cuts[-1] - self.cuts[0] - 1


def _groups(line: str, token: re.Pattern[str]) -> Iterator[_Group]:
    """The outermost pairs that hold something."""
    depth, group = 0, _Group()
    for found in token.finditer(line):
        mark = found[0]
        if mark in "([{<":
            depth += 1
            if depth == 1:
                group = _Group([found.start()])
        elif mark in ")]}>" and depth:
            depth -= 1
            if depth == 0:
                group.cuts.append(found.start())
                if group.length:
                    yield group
        elif mark == "," and depth == 1:
            group.cuts.append(found.start())


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


# The same parameter lists come up in headers, wrappers and the API.
@lru_cache(maxsize=4096)
def _cpp_lines(line: str) -> list[str]:
    if len(line) <= _CPP_WIDTH or line.lstrip().startswith(("//", "#")):
        return [line]
    groups = list(_groups(line, _CPP_TOKEN))
    calls = [group for group in groups if line[group.cuts[0]] in "({"]
    if not groups:
        return [line]
    head, items, tail = max(calls or groups, key=lambda g: g.length).split(line)
    inner = _indent(line) + "    "
    if head.endswith("{") and tail.startswith("}") and items[-1].endswith(";"):
        body = _cpp_lines(f"{_indent(line)}  {', '.join(items)}")
        return [head, *body, _indent(line) + tail]
    tail = " " * line[: -len(tail)].endswith(" ") + tail
    together = f"{inner}{', '.join(items)}{tail}"
    rows = [together]
    if len(together) > _CPP_WIDTH:
        rows = [f"{inner}{item}," for item in items[:-1]] + [
            f"{inner}{items[-1]}{tail}"
        ]
    return [*_cpp_lines(head), *(part for row in rows for part in _cpp_lines(row))]


def wrap_cpp(text: str) -> str:
    return _LONG_CPP_LINE.sub(lambda line: "\n".join(_cpp_lines(line[0])), text)


def _union_lines(line: str) -> list[str] | None:
    """A parameter whose annotation is a union goes in parentheses."""
    parameter = _PARAMETER.fullmatch(line)
    members = _TOP_LEVEL_BAR.split(parameter["type"]) if parameter else []
    if parameter is None or len(members) < 2:
        return None
    indent = _indent(line)
    rows = [f"{indent}    {parameter['type']}"]
    if len(rows[0]) > _PYTHON_WIDTH:
        rows = [f"{indent}    {'| ' * bool(i)}{m}" for i, m in enumerate(members)]
    return [f"{parameter['name']}(", *rows, f"{indent}){parameter['rest']}"]


def _python_lines(line: str) -> list[str]:
    if (len(line) if line.isascii() else columns(line)) <= _PYTHON_WIDTH:
        return [line]
    if union := _union_lines(line):
        return union
    if not (groups := list(_groups(line, _PYTHON_TOKEN))):
        return [line]
    is_definition = line.lstrip().startswith("def ")
    head, items, tail = groups[0 if is_definition else -1].split(line)
    indent = _indent(line)
    # A comma would turn `list[int]` into a subscript by a tuple.
    comma = "" if head.endswith("[") and len(items) == 1 else ","
    rows = [*(f"{indent}    {item}{comma}" for item in items), indent + tail]
    return [head, *(part for row in rows for part in _python_lines(row))]


def wrap_python(text: str) -> str:
    lines, in_docstring = [], False
    for line in text.split("\n"):
        stripped = line.strip()
        if in_docstring or stripped.startswith(('"""', "#")):
            lines.append(line)
            if in_docstring:
                in_docstring = stripped != '"""'
            elif stripped.startswith('"""'):
                in_docstring = not stripped[3:].endswith('"""')
        else:
            lines += _python_lines(line)
    return "\n".join(lines)
