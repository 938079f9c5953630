"""Turns the statements of `TORCH_LIBRARY` blocks into definitions and kernels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from opsmith.diagnostics import Severity
from opsmith.importing.conditions import NEVER, Condition, both
from opsmith.importing.cpp import calls
from opsmith.importing.cpp.calls import Kernel, Unreadable
from opsmith.importing.cpp.files import Files
from opsmith.importing.cpp.functions import inferred_signature
from opsmith.importing.cpp.lookup import Lookup, Meaning
from opsmith.importing.cpp.scopes import Block, Statement
from opsmith.importing.cpp.tokens import Tokens, as_call, split, texts
from opsmith.importing.cpp.units import Unit
from opsmith.importing.found import (
    LEAVE_IT,
    Definition,
    Found,
    Implementation,
    Problem,
    operator_in,
)

_REGISTERS_NOTHING = ("set_python_module", "impl_abstract_pystub")
_HARMLESS_MACRO = re.compile(r".*(CHECK|ASSERT|WARN|LOG|UNUSED|DIAGNOSTIC).*")


@dataclass(frozen=True)
class _Site:
    """A statement, as one block runs it."""

    statement: Statement
    unit: Unit
    block: Block
    when: Condition


class RegistrationReader:
    def __init__(self, units: Sequence[Unit], files: Files, found: Found) -> None:
        self._units = units
        self._files = files
        self._found = found
        self._lookup = Lookup(units)
        self._constants = {n: v for unit in units for n, v in unit.constants.items()}
        self._aliases = {n: v for unit in units for n, v in unit.aliases.items()}
        self._helpers: dict[str, list[_Site]] = defaultdict(list)
        self._called: set[str] = set()

    def read(self) -> None:
        sites = [
            _Site(statement, unit, block, statement.when)
            for unit in self._units
            for statement in unit.in_blocks
            if (block := statement.scope.block)
        ]
        for site in sites:
            self._helpers[site.block.function].append(site)
        for site in self._helpers.pop("", []):
            self._statement(site, ())
        for name in [name for name in self._helpers if name not in self._called]:
            for site in filter(_may_register, self._helpers[name]):
                message = f"no `TORCH_LIBRARY` in these sources calls `{name}`"
                self._refuse(site, message, "also name the file that calls it")

    def _statement(self, site: _Site, callers: tuple[str, ...]) -> None:
        statement = site.statement
        if not _may_register(site):
            return
        words = texts(statement.tokens)
        name, arguments = as_call(statement.tokens)
        helper = name.rpartition("::")[2]
        variable = statement.scope.block.variable if statement.scope.block else ""
        if "class_" in words:
            self._warn(site, "this defines a TorchBind class", LEAVE_IT)
        elif site.when == NEVER:
            self._warn(site, "this is never compiled", "remove it")
        elif statement.scope.doubt:
            self._refuse(site, statement.scope.doubt, LEAVE_IT)
        elif not re.fullmatch(r"\w*", site.block.namespace):
            message = f"`{site.block.namespace}` is not a namespace"
            self._refuse(site, message, "pass -I with the folder of its macro's header")
        elif words[:2] == [variable, "."]:
            for call in filter(None, split(statement.tokens[2:], ".")):
                self._method(replace(site, statement=replace(statement, tokens=call)))
        elif helper in self._helpers and helper not in callers and len(arguments) == 1:
            self._call(helper, site, callers)
        elif name.isupper():
            help = "pass -I with the folder of the header that defines it"
            self._refuse(site, f"the macro `{name}` is unknown", help)
        else:
            message = f"this is no plain call of `{variable}.def` or `{variable}.impl`"
            self._refuse(site, message, LEAVE_IT)

    def _call(self, helper: str, caller: _Site, callers: tuple[str, ...]) -> None:
        self._called.add(helper)
        sites = self._helpers[helper]
        for site in [each for each in sites if each.unit is caller.unit] or sites:
            when = both(caller.when, site.when)
            self._statement(
                replace(site, block=caller.block, when=when), (*callers, helper)
            )

    def _method(self, site: _Site) -> None:
        method, arguments = as_call(site.statement.tokens)
        operator = ""
        try:
            if method in _REGISTERS_NOTHING:
                return
            if method not in ("def", "op", "impl") or not arguments:
                word = site.statement.tokens[0].text
                raise Unreadable(f"the YAML has nothing for `{word}`")
            operator = calls.text_of(arguments[0], self._constants_of(site))
            read = self._implement if method == "impl" else self._define
            read(site, operator, arguments[1:])
            self._warn_of_guesses(site, operator)
        except Unreadable as reason:
            self._refuse(site, str(reason), LEAVE_IT, operator)

    def _constants_of(self, site: _Site) -> calls.Constants:
        return self._constants | site.unit.constants

    def _define(self, site: _Site, schema: str, arguments: list[Tokens]) -> None:
        tags = (
            calls.tags_of(arguments[-1], self._constants_of(site))
            if arguments
            else None
        )
        kernel = arguments if tags is None else arguments[:-1]
        if "(" not in schema and kernel:
            schema += self._inferred_signature(site, kernel)
        place = site.statement.tokens[0].span
        self._found.definitions.append(
            Definition(site.block.namespace, schema, place, site.when, tags or ())
        )
        if kernel:
            self._implement(site, schema, kernel)

    def _inferred_signature(self, site: _Site, kernel: list[Tokens]) -> str:
        meaning = self._kernel(site, kernel)[1]
        aliases = self._aliases | site.unit.aliases
        signatures = {inferred_signature(f, aliases) for f in meaning.declarations}
        if len(signatures) != 1 or not (signature := signatures.pop()):
            raise Unreadable(f"its schema cannot be inferred from `{meaning.name}`")
        return signature

    def _kernel(self, site: _Site, arguments: list[Tokens]) -> tuple[Kernel, Meaning]:
        block, namespaces = site.block, site.statement.scope.namespaces
        kernel = calls.kernel_of(arguments, block.key, is_stable=block.is_stable)
        written, bracket, rest = kernel.function.partition("<")
        meaning = self._lookup.find(written, namespaces, site.unit)
        return kernel, replace(meaning, name=meaning.name + bracket + rest)

    def _implement(self, site: _Site, operator: str, arguments: list[Tokens]) -> None:
        kernel, meaning = self._kernel(site, arguments)
        if site.block.is_stable:
            remark = 'Kernels from STABLE_TORCH_LIBRARY need `abi = "stable"`.'
            self._found.remarks.append(remark)
        header = ""
        if meaning.header:
            folder, header = self._files.spelling(meaning.header)
            remark = f"The generated sources need `{folder}` as an include folder."
            self._found.remarks.append(remark)
        elif "<" in meaning.name:
            raise Unreadable(f"no header declares its kernel `{meaning.name}`")
        else:
            is_private = any(each.is_private for each in meaning.declarations)
            state = "is private to its file" if is_private else "is in no header found"
            help = "declare it in a header for `include`, or keep its `m.impl` instead"
            self._warn(site, f"`{meaning.name}` {state}", help, operator)
        self._found.implementations.append(
            Implementation(
                *operator_in(operator, site.block.namespace),
                kernel.key,
                meaning.name,
                site.statement.tokens[0].span,
                site.when,
                header,
            )
        )

    def _warn_of_guesses(self, site: _Site, operator: str) -> None:
        used = {macro for token in site.statement.tokens for macro in token.macros}
        for macro in sorted(used & site.unit.guessed_macros):
            message = f"`{macro}` has several definitions; took the first with a body"
            help = "decide their conditions with -D or -U"
            self._warn(site, message, help, operator)

    def _refuse(self, site: _Site, message: str, help: str, operator: str = "") -> None:
        self._found.problems.append(_problem(site, message, help, operator))

    def _warn(self, site: _Site, message: str, help: str, operator: str = "") -> None:
        problem = _problem(site, message, help, operator)
        self._found.problems.append(replace(problem, severity=Severity.WARNING))


def _problem(site: _Site, message: str, help: str, operator: str) -> Problem:
    tokens = site.statement.tokens
    name = operator_in(operator or _named_operator(tokens), site.block.namespace)
    return Problem(tokens[0].span, message, help, *name)


def _named_operator(tokens: Tokens) -> str:
    """The name that the first string of a statement starts with."""
    text = next((token.text for token in tokens if token.is_string), "")
    name = re.match(r'"\s*((\w+::)?\w+(\.\w+)?)\s*[("]', text)
    return name[1] if name else ""


def _may_register(site: _Site) -> bool:
    tokens, block = site.statement.tokens, site.statement.scope.block
    words = texts(tokens)
    if block and block.variable in words:
        return words[:3] != ["(", "void", ")"]
    # A macro that could not be expanded may use the variable without naming it.
    is_macro = words[0].isupper() and words[1:2] in ([], ["("])
    return "class_" in words or (is_macro and not _HARMLESS_MACRO.fullmatch(words[0]))
