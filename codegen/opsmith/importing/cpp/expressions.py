"""Reads the expression of an `#if` as a condition on the compiler's flags alone.

Generated code does not see the macros that the sources define, so each is replaced by
what it stands for.
"""

import operator
import re

from opsmith.importing.conditions import (
    ALWAYS,
    NEVER,
    Condition,
    Test,
    both,
    either,
    opposite,
)
from opsmith.importing.cpp.macros import Macros
from opsmith.importing.cpp.tokens import Token, Tokens, closing, spell, split, texts

_COMPARISON = re.compile(
    r"\(*(\d{1,30})[uUlL]*\)* ?([<>=!]=|[<>]) ?\(*(\d{1,30})[uUlL]*\)*"
)
_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def is_defined(name: str, macros: Macros, where: Condition) -> Condition:
    own, otherwise = macros.meanings(name, where)
    by_a_flag = both(otherwise, Test(f"defined({name})"))
    return either(by_a_flag, *(condition for condition, _ in own))


def condition_of(tokens: Tokens, macros: Macros, where: Condition) -> Condition:
    words = texts(tokens)
    if len(split(tokens, "?")) == 1:
        for separator, join in (("||", either), ("&&", both)):
            if len(parts := split(tokens, separator)) > 1:
                return join(*(condition_of(part, macros, where) for part in parts))
    match words:
        case ["defined", name] | ["defined", "(", name, ")"]:
            return is_defined(name, macros, where)
        case ["(", *_] if _is_primary(tokens):
            return condition_of(tokens[1:-1], macros, where)
        case ["!", *_] if _is_primary(tokens[1:]):
            return opposite(condition_of(tokens[1:], macros, where))
    replaced = _without_own_macros(tokens, macros, where)
    if texts(replaced) != words and not any(map(_is_finished, replaced)):
        return condition_of(replaced, macros, where)
    return _test(replaced)


def _is_primary(tokens: Tokens) -> bool:
    match texts(tokens):
        case [_] | ["defined", _]:
            return True
        case ["!", *_]:
            return _is_primary(tokens[1:])
        case ["(", *_]:
            return closing(tokens, 0) == len(tokens) - 1
        case [_, "(", *_]:
            return closing(tokens, 1) == len(tokens) - 1
    return False


def _is_finished(token: Token) -> bool:
    return token.text.startswith("(") and len(token.text) > 1


def _without_own_macros(tokens: Tokens, macros: Macros, where: Condition) -> Tokens:
    """A macro that depends on conditions becomes one token, `(when ? body : ...)`."""
    prepared: list[Token] = []
    for index, token in enumerate(tokens):
        own, otherwise = macros.meanings(token.text, where)
        before = texts(tokens[max(index - 2, 0) : index])
        if before[-1:] == ["defined"] or before == ["defined", "("]:
            token = token._replace(macros=frozenset([token.text]))
        elif token.text in token.macros or any(m.parameters for _, m in own):
            pass
        elif not own and otherwise == NEVER:
            token = token._replace(text="0")
        elif own and own[0][0] != ALWAYS:
            choices = "".join(
                f"{when} ? {spell(macros.expand_flat(macro.body, where)) or 1} : "
                for when, macro in own
            )
            rest = "0" if otherwise == NEVER else token.text
            token = token._replace(text=f"({choices}{rest})")
        prepared.append(token)
    return macros.expand_flat(prepared, where)


def _test(tokens: Tokens) -> Condition:
    text = spell(tokens)
    if re.fullmatch(r"\d+[uUlL]*|true|false|", text):
        return NEVER if re.fullmatch(r"0+[uUlL]*|false|", text) else ALWAYS
    if compared := _COMPARISON.fullmatch(text):
        holds = _COMPARE[compared[2]](int(compared[1]), int(compared[3]))
        return ALWAYS if holds else NEVER
    if len(split(tokens, "?")) > 1 or {"&&", "||"} & {*texts(tokens)}:
        return Test(f"({text})")
    return Test(text, is_primary=_is_primary(tokens))
