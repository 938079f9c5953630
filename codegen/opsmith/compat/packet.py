"""The overloads of one name, indexed by what they take.

A set of overloads is an integer. Of N overloads, bit `i` says that the `i`th binds
in the first pass and bit `N + i` that it binds in the second, so the lowest bit
that survives every argument is the overload that a call runs.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cache

from opsmith.compat.binding import Fit, fit
from opsmith.compat.calls import Call, Caller
from opsmith.compat.samples import NONE, Sample
from opsmith.model import Operator
from opsmith.schema import Argument, ListType, Type, required

_KEYWORD_ONLY = sys.maxsize

_Needs = dict[str, dict[frozenset[str], int]]


def lowest(overloads: int) -> int:
    return overloads & -overloads


class Packet:
    def __init__(self, caller: Caller, operators: Sequence[Operator]) -> None:
        self.caller = caller
        self.operators = operators
        self.everyone = (1 << 2 * len(operators)) - 1
        self._first_pass = (1 << len(operators)) - 1
        self._index = {operator.name: i for i, operator in enumerate(operators)}
        self._at: dict[int, dict[Type, int]] = defaultdict(Counter)
        self._named: dict[str, dict[tuple[int, Type], int]] = defaultdict(Counter)
        self._required: dict[str, dict[int, int]] = defaultdict(Counter)
        self._optional: dict[str, dict[int, int]] = defaultdict(Counter)
        self._needs: dict[int, _Needs] = {}
        self._in_node: dict[tuple[int, int], dict[Type, int]] = defaultdict(Counter)
        self.taking = cache(self._taking)
        for operator in operators:
            bits = self.bits(operator)
            for position, argument in self._positions(operator):
                self._named[argument.name][position, argument.type] |= bits
                if position != _KEYWORD_ONLY:
                    self._at[position][argument.type] |= bits
                by_need = self._optional if argument.default else self._required
                by_need[argument.name][position] |= bits
            length = len(operator.schema.arguments)
            for index, argument in enumerate(operator.schema.arguments):
                self._in_node[index, length][argument.type] |= bits

    def arguments(self, operator: Operator) -> tuple[Argument, ...]:
        """In the order in which the caller passes them."""
        arguments = operator.schema.arguments
        if self.caller is Caller.METHOD:
            return tuple(sorted(arguments, key=lambda a: a.name != "self"))
        return arguments

    def _positions(self, operator: Operator) -> Iterable[tuple[int, Argument]]:
        for position, argument in enumerate(self.arguments(operator)):
            yield _KEYWORD_ONLY if argument.keyword_only else position, argument

    def bits(self, operator: Operator) -> int:
        return self._in_both_passes(1 << self._index[operator.name])

    def ahead_of(self, operator: Operator) -> int:
        return self._in_both_passes((1 << self._index[operator.name]) - 1)

    def _in_both_passes(self, overloads: int) -> int:
        return overloads | overloads << len(self.operators)

    def first(self, overloads: int) -> Operator:
        index = lowest(overloads).bit_length() - 1
        return self.operators[index % len(self.operators)]

    def each(self, overloads: int) -> Iterator[Operator]:
        while overloads:
            operator = self.first(overloads)
            overloads &= ~self.bits(operator)
            yield operator

    def _taking(self, place: int | str, value: Sample, positional: int) -> int:
        """Who takes the value at a position, or for a keyword after `positional`."""
        if isinstance(place, int):
            candidates = list(self._at[place].items())
        else:
            named = self._named[place].items()
            candidates = [(t, bits) for (at, t), bits in named if at >= positional]
        return self._fitting(candidates, value)

    def matching_node(self, index: int, length: int, value: Sample) -> int:
        """Who has so many arguments of any kind, and takes the value as it is."""
        candidates = [
            (type, bits)
            for type, bits in self._in_node[index, length].items()
            if value.items or value == NONE or not isinstance(required(type), ListType)
        ]
        return self._fitting(candidates, value) & self._first_pass

    def _fitting(self, candidates: Iterable[tuple[Type, int]], value: Sample) -> int:
        overloads = 0
        for type, bits in candidates:
            how = fit(self.caller.binder, type, value)
            if how:
                overloads |= bits if Fit.AT_ONCE in how else bits & ~self._first_pass
        return overloads

    def doing_without(self, keyword: str, positional: int) -> int:
        needing = self._required[keyword].items()
        return self.everyone - sum(bits for at, bits in needing if at >= positional)

    def defaulting_early(self, keyword: str, positional: int) -> int:
        """Who has a default for the keyword, among so many first arguments."""
        having = self._optional[keyword].items()
        return sum(bits for at, bits in having if at < positional)

    def content_with(self, positional: int, keywords: Set[str]) -> int:
        """Who requires nothing but so many positional arguments and the keywords."""
        if positional not in self._needs:
            self._needs[positional] = self._needs_after(positional)
        needs = self._needs[positional]
        return sum(
            bits
            for rarest in ("", *keywords)
            for names, bits in needs.get(rarest, {}).items()
            if names <= keywords
        )

    def _needs_after(self, positional: int) -> _Needs:
        """Each set of required names is filed under its rarest, to keep scans short."""
        groups: dict[frozenset[str], int] = Counter()
        for operator in self.operators:
            later = (a for at, a in self._positions(operator) if at >= positional)
            names = frozenset(a.name for a in later if not a.default)
            groups[names] |= self.bits(operator)
        uses = Counter(name for names in groups for name in names)
        needs: _Needs = defaultdict(dict)
        for names, bits in groups.items():
            needs[min(names, key=uses.__getitem__, default="")][names] = bits
        return needs

    def resolve(self, call: Call) -> Operator | None:
        """The overload that the call runs."""
        keywords = {given.name for given in call if given.by_keyword}
        positional = len(call) - len(keywords)
        overloads = self.content_with(positional, keywords)
        for position, given in enumerate(call):
            place = given.name if given.by_keyword else position
            overloads &= self.taking(place, given.value, positional)
        return self.first(overloads) if overloads else None
