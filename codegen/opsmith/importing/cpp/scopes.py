"""Cuts preprocessed C++ into statements, and knows the scope of each."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from opsmith.importing.conditions import ALWAYS, NEVER, Condition
from opsmith.importing.cpp.functions import Function, declared_function
from opsmith.importing.cpp.macros import Branch
from opsmith.importing.cpp.tokens import Token, Tokens, as_call, spell, texts

# Also fits a library's own wrappers, whose header may not have been found.
_LIBRARY_MACRO = re.compile(r"[A-Z_]*TORCH_LIBRARY[A-Z_]*")


@dataclass(frozen=True)
class Block:
    """A `TORCH_LIBRARY` of any kind, or a function that is handed its variable."""

    variable: str
    namespace: str = ""
    key: str = ""
    is_stable: bool = False
    function: str = ""
    start: Token | None = None
    """Tells two blocks with the same head apart."""


@dataclass(frozen=True)
class Scope:
    namespaces: tuple[str, ...] = ()
    is_private: bool = False
    is_c: bool = False
    holds_declarations: bool = True
    block: Block | None = None
    doubt: str = ""
    """Why what is registered here cannot be known from the text."""


@dataclass(frozen=True)
class Statement:
    """Up to a `;` or a `{`."""

    tokens: Tokens
    scope: Scope
    when: Condition

    @property
    def function(self) -> Function | None:
        scope = self.scope
        if not scope.holds_declarations:
            return None
        return declared_function(
            self.tokens, scope.namespaces, scope.is_private, scope.is_c
        )


@dataclass(frozen=True)
class _State:
    scopes: list[Scope]
    tokens: list[Token]
    depth: int

    @property
    def nesting(self) -> tuple[int, int]:
        return len(self.scopes), self.depth


@dataclass(frozen=True)
class _Fork:
    """An `#if`."""

    start: _State
    ends: list[_State]
    """Of its branches that may be compiled."""
    blocks: set[Block | None]
    """Those that its branches ended in."""


def statements(stream: Iterable[Token | Branch]) -> Iterator[Statement]:
    return _Cutter().cut(stream)


class _Cutter:
    def __init__(self) -> None:
        self._scopes = [Scope()]
        self._tokens: list[Token] = []
        self._depth = 0
        self._when: Condition = ALWAYS
        self._has_branches = False
        self._forks: list[_Fork] = []

    def cut(self, stream: Iterable[Token | Branch]) -> Iterator[Statement]:
        for token in stream:
            text = token.text
            if isinstance(token, Branch):
                yield from self._branch(token)
            elif self._depth or text not in "{};" or self._starts_a_value(text):
                self._tokens.append(token)
                self._depth += (text in "({") - (text in ")}" and self._depth > 0)
            else:
                ended = self._end()
                yield from [ended] if ended.tokens else ()
                if text == "{":
                    self._scopes.append(_inside(ended, self._scopes[-1]))
                elif text == "}" and len(self._scopes) > 1:
                    self._scopes.pop()
        if self._tokens:
            yield self._end()

    def _starts_a_value(self, text: str) -> bool:
        if text != "{":
            return False
        words = texts(self._tokens)
        declares_tags = "Tag" in words and not {
            "(",
            "enum",
            "struct",
            "class",
            "namespace",
        } & {*words}
        return declares_tags or words[-1:] == ["="]

    def _end(self) -> Statement:
        scope = self._scopes[-1]
        if self._has_branches:
            scope = replace(scope, doubt="an `#if` lies inside the statement")
        statement = Statement(self._tokens, scope, self._when)
        self._tokens, self._depth, self._has_branches = [], 0, False
        return statement

    def _branch(self, branch: Branch) -> Iterator[Statement]:
        # A macro's `;` may come after its conditional, or not at all.
        is_whole = not self._depth and texts(self._tokens[-1:]) == [")"]
        if is_whole and self._scopes[-1].block:
            yield self._end()
        self._has_branches = bool(self._tokens)
        state = _State([*self._scopes], [*self._tokens], self._depth)
        if branch.text == "#if":
            self._forks.append(_Fork(state, [], set()))
        else:
            fork = self._forks[-1] if branch.text == "#else" else self._forks.pop()
            if self._when != NEVER:
                fork.ends.append(state)
            if self._when != NEVER and len(self._scopes) > len(fork.start.scopes):
                block = self._scopes[-1].block
                fork.blocks.add(block and replace(block, start=None))
            is_stray = self._when == NEVER and not fork.blocks
            if (
                branch.text == "#endif"
                and fork.ends
                and fork.ends[0].nesting != state.nesting
            ):
                # What the first branch opened, a later `#if` like it will close.
                self._restore(fork.ends[0])
            elif branch.text == "#else" or is_stray:
                if self._tokens != fork.start.tokens and self._scopes[-1].block:
                    yield self._end()
                self._restore(fork.start)
            elif len(fork.blocks) > 1:
                doubt = "an `#if` chooses its `TORCH_LIBRARY`"
                self._scopes[-1] = replace(self._scopes[-1], doubt=doubt)
        self._when = branch.when

    def _restore(self, state: _State) -> None:
        self._scopes, self._tokens = [*state.scopes], [*state.tokens]
        self._depth, self._has_branches = state.depth, bool(state.tokens)


def _inside(head: Statement, outer: Scope) -> Scope:
    words = texts(head.tokens)
    if not outer.holds_declarations:
        if words in ([], ["do"]):
            return outer
        return replace(outer, doubt="it is decided when the library loads")
    if "namespace" in words:
        names = [w for w in words[words.index("namespace") + 1 :] if w.isidentifier()]
        return Scope(
            (*outer.namespaces, *names), outer.is_private or not names, outer.is_c
        )
    if words[-2:] == ["extern", '"C"']:
        return replace(outer, is_c=True)
    return replace(outer, holds_declarations=False, block=_block(head))


def _block(head: Statement) -> Block | None:
    for index, token in enumerate(head.tokens):
        if _LIBRARY_MACRO.fullmatch(token.text):
            match as_call(head.tokens[index:])[1]:
                case [namespace, *keys, variable] if len(keys) < 2:
                    key, is_stable = "".join(map(spell, keys)), "STABLE" in token.text
                    return Block(
                        spell(variable), spell(namespace), key, is_stable, start=token
                    )
    function = head.function
    for parameter in function.parameters if function else ():
        match texts(parameter):
            case [*_, "Library" | "StableLibrary", "&", name] if function:
                return Block(name, function=function.name.rpartition("::")[2])
    return None
