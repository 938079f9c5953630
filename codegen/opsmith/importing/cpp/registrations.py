"""Turns the statements of `TORCH_LIBRARY` blocks into definitions and kernels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from opsmith.diagnostics import Severity
from opsmith.importing.conditions import NEVER, Condition, both
from opsmith.importing.cpp import calls
from opsmith.importing.cpp.calls import Unreadable
from opsmith.importing.cpp.files import Files
from opsmith.importing.cpp.kernels import Kernels, OutOfReach
from opsmith.importing.cpp.options import Options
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
    def __init__(
        self, units: Sequence[Unit], files: Files, options: Options, found: Found
    ) -> None:
        self._units = units
        self._options = options
        self._found = found
        self._kernels = Kernels(units, files, options.header, found)
        self._constants = {n: v for unit in units for n, v in unit.constants.items()}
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
        block = site.statement.scope.block or site.block
        local = site.unit.local_constants.get(block, {})
        return self._constants | site.unit.constants | local

    def _define(self, site: _Site, schema: str, kernel: list[Tokens]) -> None:
        constants = self._constants_of(site)
        tags: tuple[str, ...] = ()
        if kernel and calls.is_tags(kernel[-1], constants):
            *kernel, written = kernel
            try:
                tags = calls.tags_of(written, constants)
            except Unreadable as reason:
                self._refuse(site, str(reason), "add its tags to the entry", schema)
        if "(" not in schema and kernel:
            function = calls.kernel_of(kernel, site.block.key).function
            schema += self._kernels.signature(function, site.statement, site.unit)
        place = site.statement.tokens[0].span
        self._found.definitions.append(
            Definition(site.block.namespace, schema, place, site.when, tags)
        )
        if kernel and not self._implement(site, schema, kernel).function:
            message = "this `def` also registers a kernel, which the entry lacks"
            help = "change it to an `impl`, with the operator's name for its schema"
            self._warn(site, message, help, schema)

    def _implement(
        self, site: _Site, operator: str, arguments: list[Tokens]
    ) -> Implementation:
        kernel = calls.kernel_of(arguments, site.block.key)
        if site.block.is_stable:
            remark = 'Kernels from STABLE_TORCH_LIBRARY need `abi = "stable"`.'
            self._found.remarks.append(remark)
        name = operator_in(operator, site.block.namespace)
        place = site.statement.tokens[0].span
        found = Implementation(*name, kernel.key, "", place, site.when)
        try:
            if not self._options.keeps_kernels:
                is_boxed = site.block.is_stable
                written = calls.function_of(kernel.function, is_boxed=is_boxed)
                found = self._kernels.moved(found, written, site.statement, site.unit)
        except Unreadable as reason:
            self._refuse(site, str(reason), "keep its `m.impl`", operator)
        except OutOfReach as reason:
            message = f"keep this {kernel.key} kernel's `m.impl`: {reason.why}"
            self._warn(site, message, reason.help, operator)
        self._found.implementations.append(found)
        return found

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
