"""Breaks the long lines of generated code at their brackets.

Python is broken one item to a line with a trailing comma, a form that black keeps.
"""

import re
from functools import lru_cache
from itertools import pairwise

from opsmith.diagnostics.formats import columns

_CPP_WIDTH, _PYTHON_WIDTH = 100, 88
_STRING = r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'"""
# Generated C++ compares through functions, so `<` and `>` are always brackets.
_CPP_TOKEN = re.compile(_STRING + r"|->|[(){}<>\[\],]")
_PYTHON_TOKEN = re.compile(_STRING + r"|[()\[\],]")
_PARAMETER = re.compile(r"(?P<name> +\w+: )(?P<type>[^=]+?)(?P<rest>( = .*)?,)")
_TOP_LEVEL_BAR = re.compile(r" \| (?![^\[]*\])")


# A pair of brackets, by the offsets of both and of the commas between.
_Group = list[int]


def _groups(line: str, token: re.Pattern[str]) -> list[_Group]:
    """The outermost pairs that hold something."""
    groups: list[_Group] = []
    depth, group = 0, [0]
    for found in token.finditer(line):
        mark = found[0]
        if mark == ",":
            if depth == 1:
                group.append(found.start())
        elif mark in "([{<":
            depth += 1
            if depth == 1:
                group = [found.start()]
        elif mark in ")]}>" and depth:
            depth -= 1
            if depth == 0 and found.start() > group[0] + 1:
                groups.append([*group, found.start()])
    return groups


def _split(line: str, group: _Group) -> tuple[str, list[str], str]:
    items = [line[start + 1 : end].strip() for start, end in pairwise(group)]
    return line[: group[0] + 1], [*filter(None, items)], line[group[-1] :]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _wrap_cpp_lines(lines: list[str]) -> str:
    return "\n".join([_break_cpp(s) if len(s) > _CPP_WIDTH else s for s in lines])


# The same parameter lists come up in headers, wrappers and the API.
@lru_cache(maxsize=4096)
def _break_cpp(line: str) -> str:
    if line.lstrip().startswith(("//", "#")):
        return line
    if not (groups := _groups(line, _CPP_TOKEN)):
        return line
    calls = [group for group in groups if line[group[0]] in "({"]
    head, items, tail = _split(line, max(calls or groups, key=lambda g: g[-1] - g[0]))
    indent = _indent(line)
    if head.endswith("{") and tail.startswith("}") and items[-1].endswith(";"):
        body = _wrap_cpp_lines([f"{indent}  {', '.join(items)}"])
        return f"{head}\n{body}\n{indent}{tail}"
    tail = " " * line[: -len(tail)].endswith(" ") + tail
    rows = [f"{indent}    {', '.join(items)}{tail}"]
    if len(rows[0]) > _CPP_WIDTH:
        rows = [f"{indent}    {item}," for item in items[:-1]]
        rows.append(f"{indent}    {items[-1]}{tail}")
    return _wrap_cpp_lines([head, *rows])


def wrap_cpp(text: str) -> str:
    return _wrap_cpp_lines(text.split("\n"))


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
    if not (groups := _groups(line, _PYTHON_TOKEN)):
        return [line]
    is_definition = line.lstrip().startswith("def ")
    head, items, tail = _split(line, groups[0 if is_definition else -1])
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
