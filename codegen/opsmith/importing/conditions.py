"""Preprocessor conditions, kept as simple as plain logic can make them."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Test:
    """An expression with no `&&` or `||` of its own, or its opposite."""

    text: str
    holds: bool = True
    is_primary: bool = True
    """Whether it needs no parentheses beside an operator."""

    def __str__(self) -> str:
        if self.holds:
            return self.text
        return f"!{self.text}" if self.is_primary else f"!({self.text})"


@dataclass(frozen=True)
class Junction:
    operator: str
    parts: tuple["Condition", ...]

    def __str__(self) -> str:
        if not self.parts:
            return str(int(self.operator == "&&"))
        return f" {self.operator} ".join(
            f"({part})" if isinstance(part, Junction) else str(part)
            for part in self.parts
        )


Condition = Test | Junction

ALWAYS = Junction("&&", ())
NEVER = Junction("||", ())
_DUAL = {"&&": "||", "||": "&&"}


def opposite(condition: Condition) -> Condition:
    if isinstance(condition, Test):
        return Test(condition.text, not condition.holds, condition.is_primary)
    return Junction(_DUAL[condition.operator], tuple(map(opposite, condition.parts)))


def both(*conditions: Condition) -> Condition:
    parts = _operands("&&", conditions)
    if NEVER in parts:
        return NEVER
    for index, part in enumerate(parts):
        others = [*parts[:index], *parts[index + 1 :]]
        if (simpler := _assuming(part, others)) != part:
            return both(*parts[:index], simpler, *parts[index + 1 :])
    return parts[0] if len(parts) == 1 else Junction("&&", parts)


def either(*conditions: Condition) -> Condition:
    choices = [_operands("&&", [each]) for each in _operands("||", conditions)]
    shared = [p for c in choices[:1] for p in c if all(p in other for other in choices)]
    rests = (both(*(p for p in choice if p not in shared)) for choice in choices)
    return both(*shared, opposite(both(*map(opposite, rests))))


def given(condition: Condition, known: Condition) -> Condition:
    """What is left to test of `condition` where `known` holds."""
    return _assuming(condition, list(_operands("&&", [known])))


def _operands(operator: str, conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    parts: list[Condition] = []
    for each in conditions:
        if isinstance(each, Junction) and each.operator == operator:
            parts += each.parts
        else:
            parts.append(each)
    return tuple(dict.fromkeys(parts))


def _assuming(condition: Condition, facts: list[Condition]) -> Condition:
    if condition in facts:
        return ALWAYS
    if opposite(condition) in facts:
        return NEVER
    if isinstance(condition, Test):
        return condition
    parts = tuple(_assuming(part, facts) for part in condition.parts)
    if parts == condition.parts:
        return condition
    return both(*parts) if condition.operator == "&&" else either(*parts)
