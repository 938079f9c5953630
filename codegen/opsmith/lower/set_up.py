"""What a generated package registers from Python, when it is imported."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from opsmith.lower import registration
from opsmith.lower.literals import python_literal, python_string
from opsmith.lower.python_rules import RESERVED, python_rule
from opsmith.lower.target import Bindings, Target
from opsmith.lower.wrappers.structured import destinations, fixed_lists
from opsmith.model import Abi, Form, Library, Operator
from opsmith.schema import Argument, Kind, Name
from opsmith.schema.names import Namer, cpp_function, python_name


@dataclass(frozen=True)
class SetUp:
    calls: list[tuple[str, str]]
    """Each function of a support module, and its arguments."""
    rules: list[str]
    """The functions of `_meta.py`."""

    @property
    def modules(self) -> set[str]:
        called = {function.partition(".")[0] for function, _ in self.calls}
        return called | {"_meta"} if self.rules else called


def lower_set_up(library: Library, target: Target) -> SetUp:
    rules = _Rules()
    calls = list(_inductor_calls(library, target))
    for operator in library.operators:
        name = python_string(str(operator.name))
        for function, arguments in _calls(operator, library, target, rules):
            calls.append((function, ", ".join((name, *arguments))))
    return SetUp(calls, rules.sources)


def _inductor_calls(library: Library, target: Target) -> Iterator[tuple[str, str]]:
    with_out = {
        o.name.namespace for o in library.operators if o.schema.kind is Kind.OUT
    }
    if with_out and target.bindings is not Bindings.ONLY:
        namespaces = ", ".join(map(python_string, sorted(with_out)))
        yield "_inductor.keep_functional_calls", namespaces


class _Rules:
    """Renders each rule once, for all the forms that share it."""

    def __init__(self) -> None:
        self.sources: list[str] = []
        self._names: dict[Name, str] = {}
        self._namer = Namer(RESERVED)

    def reference(self, operator: Operator) -> str:
        structure = operator.structure
        owner = structure.owner if structure else operator.name
        rule = structure.rule if structure else operator.rule
        if rule and owner not in self._names:
            name = self._namer.fresh(python_name(cpp_function(owner)))
            self._names[owner] = name
            self.sources.append(python_rule(name, rule, _inputs(operator)))
        return f"_meta.{self._names[owner]}"


def _inputs(operator: Operator) -> tuple[Argument, ...]:
    return (
        operator.structure.inputs if operator.structure else operator.schema.arguments
    )


def _names(arguments: Iterable[Argument]) -> str:
    return python_literal(tuple(argument.name for argument in arguments))


def _calls(
    operator: Operator, library: Library, target: Target, rules: _Rules
) -> Iterator[tuple[str, list[str]]]:
    if operator.python_fake:
        yield "_fakes.register", [python_string(operator.python_fake)]
    if registration.has_python_fake(operator, target):
        yield "_forms.fake_from_rule", [rules.reference(operator), *_roles(operator)]
    if operator.abi is Abi.ATEN:
        return
    if derivation := operator.derivation:
        source = library.by_name[derivation.source.name]
        if derivation.form is Form.FORMER_NAME:
            yield "_forms.trace_as_source", [python_string(str(source.name))]
        elif source.has_fake:
            yield "_forms.fake_from_source", [python_string(str(source.name))]
    if tags := registration.tags(operator):
        yield "_dispatch.add_tags", [*map(python_string, tags)]
    for function in registration.shared_kernels(operator):
        if function != "select_backend":
            yield f"_dispatch.{function}", []


def _roles(operator: Operator) -> Iterator[str]:
    """The keyword arguments that say what is done with which argument."""
    yield f"inputs={_names(_inputs(operator))}"
    if structure := operator.structure:
        schema = operator.schema
        roles = {
            "destinations": destinations(schema, structure),
            "fixed_lists": fixed_lists(schema),
            "codes": [a for a in schema.arguments if a.name in structure.quantized],
        }
        yield from (f"{role}={_names(found)}" for role, found in roles.items() if found)
