"""Cuts C++ into tokens, and finds the brackets and commas among them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from opsmith.diagnostics import Source, Span


class Token(NamedTuple):
    text: str
    source: Source
    start: int
    follows_space: bool = False
    macros: frozenset[str] = frozenset()
    """Those that it came out of, which therefore do not expand it again."""

    @property
    def span(self) -> Span:
        return self.source.span(self.start, self.start + len(self.text))

    @property
    def is_string(self) -> bool:
        return len(self.text) > 1 and self.text[-1] == '"'


Tokens = Sequence[Token]

_TOKEN = re.compile(
    r"""(?P<space>(?:[ \t\f\v]|\\\r?\n|//(?:\\\r?\n|[^\r\n])*|/\*.*?(?:\*/|\Z))*+)
    (?P<token>[\r\n]
      |(?:u8)?R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"
      |(?:u8)?"(?:[^"\\\r\n]|\\\r\n|\\.)*+"
      |'(?:[^'\\\r\n]|\\.){1,8}'
      |\.?\d(?:[eEpP][-+]|'?\w|\.)*
      |\w+|::|\#\#|&&|\|\||->|\.\.\.|[<>=!]=|.|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(\r?\n|[0-7]{1,3}|x[0-9A-Fa-f]{1,2}|.)", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True)) | {"\n": "", "\r\n": ""}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def lines_of(source: Source) -> list[list[Token]]:
    """The logical lines that hold anything."""
    lines: list[list[Token]] = [[]]
    for found in _TOKEN.finditer(source.text):
        text, line = found["token"], lines[-1]
        if text not in "\r\n":
            is_apart = bool(found["space"]) or not line
            line.append(Token(text, source, found.start("token"), is_apart))
        elif line:
            lines.append([])
    return [line for line in lines if line]


def texts(tokens: Tokens) -> list[str]:
    return [token.text for token in tokens]


def spell(tokens: Tokens) -> str:
    return "".join(" " * token.follows_space + token.text for token in tokens).strip()


def string_value(tokens: Tokens) -> str | None:
    """What adjacent string literals join to; None if there is anything else."""
    if not tokens or not all(token.is_string for token in tokens):
        return None
    return "".join(_literal(token.text.removeprefix("u8")) for token in tokens)


def _literal(text: str) -> str:
    if text.startswith("R"):
        return text[text.index("(") + 1 : text.rindex(")")]
    return _ESCAPE.sub(_unescape, text[1:-1])


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    is_hexadecimal = code[0] == "x" and len(code) > 1
    return chr(int(code[1:], 16)) if is_hexadecimal else _ESCAPED.get(code, code)


def closing(tokens: Tokens, opening: int) -> int:
    """Where the bracket at `opening` is closed, or the length if it never is."""
    opener = tokens[opening].text
    closer, depth = _CLOSERS.get(opener, ">"), 0
    for index in range(opening, len(tokens)):
        depth += (tokens[index].text == opener) - (tokens[index].text == closer)
        if depth == 0:
            return index
    return len(tokens)


def split(tokens: Tokens, separator: str = ",", brackets: str = "([{") -> list[Tokens]:
    """The parts between the separators that are in none of the brackets."""
    parts: list[Tokens] = []
    start = index = 0
    while index < len(tokens):
        text = tokens[index].text
        if text == separator:
            parts.append(tokens[start:index])
            start = index + 1
        elif text in brackets:
            index = closing(tokens, index)
        index += 1
    return [*parts, tokens[start:]] if tokens else []


def qualified_name(tokens: Tokens) -> str:
    """`a::b`, if that is all that the tokens say."""
    is_one = re.fullmatch(r"(:: )?\w+( :: \w+)*", " ".join(texts(tokens)))
    return "".join(texts(tokens)) if is_one else ""


def as_call(tokens: Tokens) -> tuple[str, list[Tokens]]:
    """The name and arguments, if the tokens are one `name(...)`; else no name."""
    opening = next((i for i, token in enumerate(tokens) if token.text == "("), 0)
    if opening and closing(tokens, opening) == len(tokens) - 1:
        arguments = split(tokens[opening + 1 : -1], brackets="([{<")
        return qualified_name(tokens[:opening]), arguments
    return "", []
