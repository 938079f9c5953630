"""Finds the function that a name means, and a header that declares it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opsmith.importing.cpp.files import File
from opsmith.importing.cpp.functions import Function
from opsmith.importing.cpp.units import Unit


@dataclass(frozen=True)
class Meaning:
    name: str
    """With its namespaces."""
    declarations: list[Function]
    header: File | None = None


class Lookup:
    def __init__(self, units: Sequence[Unit]) -> None:
        self._headers = {h.source: h for unit in units for h in unit.headers}
        self._by_name: dict[str, list[tuple[Unit, Function]]] = defaultdict(list)
        for unit in units:
            for function in unit.functions:
                self._by_name[function.name].append((unit, function))

    def find(self, written: str, namespaces: tuple[str, ...], unit: Unit) -> Meaning:
        seen = {file.source for file in (unit.file, *unit.headers)}
        for must_be_seen in (True, False):
            for name in _candidates(written, namespaces, unit):
                functions = [
                    function
                    for owner, function in self._by_name.get(name, [])
                    if owner is unit
                    or function.token.source in seen
                    or not (must_be_seen or function.is_private)
                ]
                if functions:
                    return Meaning(name, functions, self._header(name, functions))
        name = written if "::" in written else "::".join((*namespaces, written))
        return Meaning(name.removeprefix("::"), [])

    def unit_of(self, function: Function) -> Unit:
        return next(u for u, each in self._by_name[function.name] if each is function)

    def _header(self, name: str, functions: list[Function]) -> File | None:
        """One that the source includes, or else any."""
        if not any(function.is_private for function in functions):
            others = (each for _, each in self._by_name[name] if not each.is_private)
            functions = [*functions, *others]
        headers = (self._headers.get(each.token.source) for each in functions)
        return next(filter(None, headers), None)


def _candidates(written: str, namespaces: tuple[str, ...], unit: Unit) -> Iterator[str]:
    if written.startswith("::"):
        written, namespaces = written[2:], ()
    for used in ("", *unit.used_namespaces):
        for depth in reversed(range(len(namespaces) + 1)):
            parts = *namespaces[:depth], used.removeprefix("::"), written
            yield "::".join(filter(None, parts))
