"""What a kernel's signature is, and how generated code can reach it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opsmith.importing.cpp.calls import Unreadable, function_of
from opsmith.importing.cpp.declarations import Undeclarable, declaration_of
from opsmith.importing.cpp.files import Files
from opsmith.importing.cpp.functions import inferred_signature, lambda_function
from opsmith.importing.cpp.lookup import Lookup, Meaning
from opsmith.importing.cpp.scopes import Statement
from opsmith.importing.cpp.tokens import Tokens, texts
from opsmith.importing.cpp.units import Unit, remember
from opsmith.importing.found import Declaration, Found, Implementation


@dataclass
class OutOfReach(Exception):
    why: str
    help: str


class Kernels:
    def __init__(
        self, units: Sequence[Unit], files: Files, header: Path | None, found: Found
    ) -> None:
        self._lookup = Lookup(units)
        self._files = files
        self._header = header
        self._found = found
        # A header is read only once, so its aliases may be in any unit.
        self._aliases: dict[str, Tokens] = {}
        for unit in units:
            for name, meaning in unit.aliases.items():
                remember(self._aliases, name, meaning)

    def signature(self, kernel: Tokens, statement: Statement, unit: Unit) -> str:
        """What torch infers for an operator that has only a name."""
        if "[" in texts(kernel[:2]):
            source = "a lambda that does not spell its types"
            functions = [(each, unit) for each in [lambda_function(kernel)] if each]
        else:
            meaning = self._find(function_of(kernel, is_boxed=False), statement, unit)
            source = f"`{meaning.name}`"
            functions = [(f, self._lookup.unit_of(f)) for f in meaning.declarations]
        signatures = {
            inferred_signature(function, self._aliases | unit.aliases | owner.aliases)
            for function, owner in functions
        }
        if len(signatures) != 1 or not (signature := signatures.pop()):
            raise Unreadable(f"its schema cannot be inferred from {source}")
        return signature

    def moved(
        self, kept: Implementation, written: str, statement: Statement, unit: Unit
    ) -> Implementation:
        """The kernel, with its name and header. Raises OutOfReach or Unreadable."""
        meaning = self._find(written, statement, unit)
        declaration = None
        if meaning.header:
            folder, header = self._files.spelling(meaning.header)
        elif "<" in meaning.name:
            raise Unreadable(f"no header declares its kernel `{meaning.name}`")
        else:
            declaration = self._declaration(meaning)
            if self._header is None:
                why = f"`{meaning.name}` is in no header found"
                raise OutOfReach(why, "to move it, pass --declare HEADER")
            folder, header = self._header.parent, self._header.name
        remark = f"The generated sources need `{folder}` as an include folder."
        self._found.remarks.append(remark)
        return replace(
            kept, function=meaning.name, header=header, declaration=declaration
        )

    def _find(self, written: str, statement: Statement, unit: Unit) -> Meaning:
        name, bracket, rest = written.partition("<")
        meaning = self._lookup.find(name, statement.scope.namespaces, unit)
        return replace(meaning, name=meaning.name + bracket + rest)

    def _declaration(self, meaning: Meaning) -> Declaration:
        functions = meaning.declarations
        help = "to move it, declare it in a header, and import again"
        try:
            if not functions:
                help = "to move it, name the file that declares it, or pass -I"
                raise Undeclarable("is declared in no file found")
            if any(each.is_private for each in functions):
                help = "to move it, take it out of `static` or its unnamed namespace"
                raise Undeclarable("is private to its file")
            if not all(each.is_ordinary for each in functions):
                raise Undeclarable('is a template, a member or `extern "C"`')
            declarations = {
                declaration_of(each, self._aliases | unit.aliases, unit.used_namespaces)
                for each in functions
                for unit in [self._lookup.unit_of(each)]
            }
            if len(declarations) > 1:
                raise Undeclarable("has several signatures")
        except Undeclarable as reason:
            raise OutOfReach(f"`{meaning.name}` {reason}", help) from None
        return declarations.pop()
