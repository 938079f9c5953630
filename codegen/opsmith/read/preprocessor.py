"""Reads the values that become preprocessor lines: conditions and header names."""

import re

from opsmith.diagnostics import Rule
from opsmith.read import values
from opsmith.read.tree import Items, Node
from opsmith.read.values import BAD_VALUE

BAD_CONDITION = Rule(
    "bad-condition",
    """`when` is not a preprocessor condition.

    It is what follows `#if`: macros, integers, `defined(NAME)`, `__has_include(<f>)`
    and C's operators. One that starts with `!` goes in quotes.""",
    "- func: f(Tensor self) -> Tensor\n  when: WITH_CUDA and not WITH_ROCM",
)

_PATH = r"(?!.*//)[\w./+-]+"
HEADER = re.compile(rf'{_PATH}|<{_PATH}>|"{_PATH}"', re.ASCII)

_NAME = r"(?!(?:defined|and|or|not)\b)[A-Za-z_]\w*"
_TOKEN = re.compile(
    rf"""
      (?P<value>defined\s*\(\s*{_NAME}\s*\) | defined\s+{_NAME}
        | __has_include\((?:<[\w./+-]+>|"[\w./+-]+")\)
        | (?:0[xX][0-9a-fA-F]+|\d+)[uUlL]{{0,3}}\b)
    | (?P<call>{_NAME}\s*\()
    | (?P<name>{_NAME})
    | (?P<mark>&&|\|\||<<|>>|[<>=!]=|\w+|\S)""",
    re.ASCII | re.VERBOSE,
)
_PREFIXES = ("!", "~", "-", "+")
_INFIXES = "&& || == != < > <= >= << >> + - * / % & | ^".split()  # noqa: SIM905
_C_SPELLINGS = {"and": "&&", "or": "||", "not": "!", "=": "=="}


def condition(node: Node) -> str:
    """On one line. Raises Mistake."""
    text = values.text(node)
    unclosed: list[str] = []
    wants_value = True
    for token in _TOKEN.finditer(text.value):
        kind, mark = token.lastgroup or "", token["mark"]
        innermost = unclosed[-1] if unclosed else None
        if wants_value and kind in ("value", "name"):
            wants_value = False
        elif wants_value and (kind == "call" or mark == "("):
            unclosed.append(mark or "call")
        elif wants_value and mark in _PREFIXES:
            pass
        elif not wants_value and (mark, innermost) in ((")", "("), (")", "call")):
            unclosed.pop()
        elif not wants_value and (mark, innermost) == (":", "?"):
            unclosed.pop()
            wants_value = True
        elif not wants_value and (
            mark in (*_INFIXES, "?") or (mark, innermost) == (",", "call")
        ):
            unclosed += ["?"] * (mark == "?")
            wants_value = True
        else:
            word = token[kind]
            help = "write what follows `#if`, as in `defined(WITH_CUDA) && LEVEL > 1`"
            help = f"write `{_C_SPELLINGS[word]}`" if word in _C_SPELLINGS else help
            span = text.part(*token.span(kind)).span
            raise BAD_CONDITION.mistake(span, f"`{word}` cannot stand here", help)
    if wants_value or unclosed:
        help = "end it with a value" if wants_value else "close what it opens"
        raise BAD_CONDITION.mistake(text.span, "this condition is unfinished", help)
    return " ".join(text.value.split())


def headers(node: Node) -> tuple[str, ...]:
    """Each as it follows `#include`. Raises Mistake."""
    words = values.words(node) if isinstance(node, Items) else [values.text(node)]
    for word in words:
        if not HEADER.fullmatch(word.value):
            message = f"`{word.value}` cannot be the name of a header"
            help = "write `folder/name.h`, or a list of such names"
            raise BAD_VALUE.mistake(word.span, message, help)
    return tuple(quoted(word.value) for word in words)


def quoted(header: str) -> str:
    return header if header[0] in '<"' else f'"{header}"'


def both(*conditions: str) -> str:
    """The condition that all hold; an empty one always does."""
    given = list(dict.fromkeys(filter(None, conditions)))
    return " && ".join(f"({each})" if len(given) > 1 else each for each in given)
