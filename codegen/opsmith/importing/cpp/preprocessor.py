"""A preprocessor that keeps every branch of a conditional, each with its condition."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from opsmith.diagnostics import Source
from opsmith.importing.conditions import ALWAYS, NEVER, Condition, both, given, opposite
from opsmith.importing.cpp.expressions import condition_of, is_defined
from opsmith.importing.cpp.files import File, Files
from opsmith.importing.cpp.macros import Branch, Macro, Macros
from opsmith.importing.cpp.tokens import Token, Tokens, lines_of, spell

# These are understood as they are written, even where torch's headers can be found.
_TORCH_MACROS = re.compile(
    r"(STABLE_)?TORCH_LIBRARY(_FRAGMENT|_IMPL)?|TORCH_(FN|BOX|SELECTIVE_(NAME|SCHEMA))"
)
_PREDEFINED = {
    "__cplusplus": "202002",
    "C10_CONCATENATE_IMPL(a, b)": "a##b",
    "C10_CONCATENATE(a, b)": "C10_CONCATENATE_IMPL(a, b)",
    "C10_STRINGIZE_IMPL(a)": "#a",
    "C10_STRINGIZE(a)": "C10_STRINGIZE_IMPL(a)",
}


@dataclass
class _Conditional:
    outside: Condition
    untaken: Condition = ALWAYS
    """That no branch so far was taken."""


class Preprocessor:
    """For one source file, with the headers that it includes."""

    def __init__(
        self, files: Files, flags: Mapping[str, str | None], already_read: set[File]
    ) -> None:
        """`flags` has the value of each -D, and None for each -U."""
        self.macros = Macros()
        self.included: dict[File, Condition] = {}
        self._files = files
        self._already_read = already_read
        self._open_files: set[File] = set()
        self._when: Condition = ALWAYS
        for name, value in {**_PREDEFINED, **flags}.items():
            first, *rest = lines_of(Source("a flag", f"{name} {value or ''}"))[0]
            self.macros.define(first.text, None if value is None else Macro.parse(rest))

    def run(self, file: File) -> Iterator[Token | Branch]:
        is_included = given(self.included.get(file, NEVER), self._when) == ALWAYS
        if file in self._open_files or (file.is_guarded and is_included):
            return
        self.included[file] = self._when
        # Of a header that another source has included, only the macros matter.
        is_new = not file.is_guarded or file not in self._already_read
        self._already_read.add(file)
        self._open_files.add(file)
        conditionals: list[_Conditional] = []
        for piece in file.pieces:
            if piece[0].text != "#":
                yield from self.macros.expand(piece, self._when) if is_new else ()
            elif len(piece) > 1:
                yield from self._directive(piece[1].text, piece[2:], file, conditionals)
        while conditionals:
            yield from self._directive("endif", (), file, conditionals)
        self._open_files.remove(file)

    def _directive(
        self, word: str, rest: Tokens, file: File, conditionals: list[_Conditional]
    ) -> Iterator[Token | Branch]:
        if word in ("if", "ifdef", "ifndef"):
            conditionals.append(_Conditional(self._when))
            yield Branch("#if", self._enter(conditionals[-1], word, rest))
        elif word in ("else", "elif", "elifdef", "elifndef") and conditionals:
            yield Branch("#else", self._enter(conditionals[-1], word, rest))
        elif word == "endif" and conditionals:
            self._when = conditionals.pop().outside
            yield Branch("#endif", self._when)
        elif not rest or self._when == NEVER:
            pass
        elif word in ("define", "undef") and not _TORCH_MACROS.fullmatch(rest[0].text):
            macro = Macro.parse(rest[1:]) if word == "define" else None
            self.macros.define(rest[0].text, macro, self._when)
        elif word == "include":
            is_literal = rest[0].is_string or rest[0].text == "<"
            name = spell(
                rest if is_literal else self.macros.expand_flat(rest, self._when)
            )
            if len(name) > 2 and (header := self._files.included(name[1:-1], file)):
                yield from self.run(header)

    def _enter(self, conditional: _Conditional, word: str, rest: Tokens) -> Condition:
        test: Condition = ALWAYS
        if word.endswith("def"):
            test = is_defined(spell(rest[:1]), self.macros, conditional.outside)
            test = opposite(test) if word.endswith("ndef") else test
        elif word != "else":
            test = condition_of(rest, self.macros, conditional.outside)
        self._when = both(conditional.outside, conditional.untaken, test)
        conditional.untaken = both(conditional.untaken, opposite(test))
        return self._when
