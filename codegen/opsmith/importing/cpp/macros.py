"""Macros, each with a definition for every condition that gives it one."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from opsmith.diagnostics import Failure
from opsmith.importing.conditions import (
    ALWAYS,
    NEVER,
    Condition,
    both,
    given,
    opposite,
)
from opsmith.importing.cpp.tokens import Token, Tokens, closing, spell, split, texts

_MAX_GROWTH = 5_000_000


class Branch(NamedTuple):
    """Stands among the tokens where a conditional starts, turns or ends."""

    text: str
    """`#if`, `#else` or `#endif`."""
    when: Condition
    """All that holds for the tokens after it."""


@dataclass(frozen=True)
class Macro:
    body: tuple[Token, ...]
    parameters: tuple[str, ...] | None = None
    is_variadic: bool = False

    @staticmethod
    def parse(after_name: Tokens) -> "Macro":
        if texts(after_name[:1]) != ["("] or after_name[0].follows_space:
            return Macro(tuple(after_name))
        end = closing(after_name, 0)
        written = [texts(part) for part in split(after_name[1:end]) if part]
        names = tuple("__VA_ARGS__" if w[0] == "..." else w[0] for w in written)
        is_variadic = bool(written) and written[-1][-1] == "..."
        return Macro(tuple(after_name[end + 1 :]), names, is_variadic)


class Meanings(NamedTuple):
    """What a name may stand for at one place."""

    macros: list[tuple[Condition, Macro]]
    otherwise: Condition
    """Where the sources leave it to the compiler's flags."""


class Macros:
    def __init__(self) -> None:
        self._history: dict[str, list[tuple[Condition, Macro | None]]] = {}
        self._growth = 0
        self.guessed: set[str] = set()
        """Those with several definitions, of which one had to be chosen."""

    def define(self, name: str, macro: Macro | None, when: Condition = ALWAYS) -> None:
        """None undefines."""
        self._history.setdefault(name, []).append((when, macro))

    def meanings(self, name: str, where: Condition) -> Meanings:
        macros: list[tuple[Condition, Macro]] = []
        remaining: Condition = ALWAYS
        for condition, macro in reversed(self._history.get(name, [])):
            condition = given(condition, where)
            if macro and (only_here := both(remaining, condition)) != NEVER:
                macros.insert(0, (only_here, macro))
            if (remaining := both(remaining, opposite(condition))) == NEVER:
                break
        return Meanings(macros, remaining)

    def expand(self, tokens: Tokens, where: Condition) -> list[Token | Branch]:
        """A macro with parameters and several definitions becomes a conditional."""
        return self._expand(tokens, where, may_branch=True)

    def expand_flat(self, tokens: Tokens, where: Condition) -> list[Token]:
        expanded = self._expand(tokens, where, may_branch=False)
        return [token for token in expanded if isinstance(token, Token)]

    def _expand(
        self, tokens: Tokens, where: Condition, *, may_branch: bool
    ) -> list[Token | Branch]:
        done: list[Token | Branch] = []
        ahead = [*reversed(tokens)]
        while ahead:
            name = ahead.pop()
            if name.text not in self._history or name.text in name.macros:
                done.append(name)
                continue
            choices = self.meanings(name.text, where).macros
            usable = [macro for _, macro in choices if macro.body] or [
                macro for _, macro in choices
            ]
            is_call = bool(usable) and usable[0].parameters is not None
            inside = _take_arguments(ahead) if is_call else []
            if not usable or inside is None:
                done.append(name)
            elif is_call and may_branch and len(choices) > 1:
                for index, (condition, macro) in enumerate(choices):
                    when = both(where, condition)
                    done.append(Branch("#else" if index else "#if", when))
                    done += self.expand(self._replace(name, macro, inside, when), when)
                done.append(Branch("#endif", where))
            else:
                if len({spell(macro.body) for _, macro in choices}) > 1:
                    self.guessed.add(name.text)
                ahead += reversed(self._replace(name, usable[0], inside, where))
        return done

    def _replace(
        self, name: Token, macro: Macro, inside: Tokens, where: Condition
    ) -> list[Token]:
        arguments, body = _bind(macro, inside), macro.body
        result: list[Token] = []
        was_empty = False
        for index, token in enumerate(body):
            before = body[index - 1].text if index else ""
            after = texts(body[index + 1 : index + 2])
            if token.text == "##" or (token.text == "#" and macro.parameters):
                continue
            own = name._replace(text=token.text, follows_space=token.follows_space)
            part = [*arguments.get(token.text, [own])]
            if token.text in arguments and before == "#":
                part = [own._replace(text=json.dumps(spell(part), ensure_ascii=False))]
            elif token.text in arguments and before != "##" and after != ["##"]:
                part = self.expand_flat(part, where)
            is_pasted = before == "##" and bool(result) and not was_empty
            was_empty = not part and not is_pasted
            if is_pasted and result[-1].text == ",":
                # `, ##__VA_ARGS__` joins nothing, and drops a comma that leads nowhere.
                del result[len(result) - (not part) :]
            elif is_pasted and part:
                part[0] = own._replace(text=result.pop().text + part[0].text)
            elif part:
                part[0] = part[0]._replace(follows_space=token.follows_space)
            result += part
        self._growth += len(result)
        if self._growth > _MAX_GROWTH:
            message = f"{name.span}: macros grow past {_MAX_GROWTH:,} tokens"
            raise Failure(message, "name only the files that register operators")
        through = name.macros | {name.text}
        return [token._replace(macros=token.macros | through) for token in result]


def _take_arguments(ahead: list[Token]) -> Tokens | None:
    """Removes the parentheses that come next, from a list that is in reverse."""
    depth = 0
    for index in reversed(range(len(ahead))):
        depth += (ahead[index].text == "(") - (ahead[index].text == ")")
        if depth <= 0:
            if index == len(ahead) - 1:
                break
            inside = ahead[-2:index:-1]
            del ahead[index:]
            return inside
    return None


def _bind(macro: Macro, inside: Tokens) -> dict[str, Tokens]:
    names, parts = macro.parameters or (), split(inside, brackets="(")
    arguments: dict[str, Tokens] = dict.fromkeys(names, ())
    arguments |= dict(zip(names, parts, strict=False))
    if macro.is_variadic:
        start = sum(len(part) + 1 for part in parts[: len(names) - 1])
        arguments[names[-1]] = inside[start:]
    return arguments
