"""The C++ back end of the `meta:` compiler. Its operations are in `opsmith/rule.h`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from opsmith.lower import signatures
from opsmith.lower.literals import cpp_literal
from opsmith.lower.signatures import Signature, Variables
from opsmith.lower.types import in_rule
from opsmith.model import Operator
from opsmith.model import shape_rule as tree
from opsmith.model.shape_rule import NONE, Expression, Local, Op, Sort
from opsmith.schema import Argument, Constant

_CONVERTED_SORTS = (Sort.INT, Sort.FLOAT, Sort.BOOL, Sort.STR)
# Those that are not `rule::name(operands)`. `{0}` is an operand, `{all}` all of them.
_SPELLINGS = {
    Op.NOT: "rule::negation({0})",
    Op.AND: "rule::both({0}, [&] {{ return {1}; }})",
    Op.OR: "rule::either({0}, [&] {{ return {1}; }})",
    Op.CHOOSE: "rule::choose({0}, [&] {{ return {1}; }}, [&] {{ return {2}; }})",
    Op.IS_NONE: "rule::Bool(!{0}.has_value())",
    Op.VALUE: "{0}.value()",
    Op.VALUE_OR: "{0}.value_or({1})",
    Op.SOME: "{type}({0})",
    Op.COPY: "{0}",
    Op.SEQUENCE: "{type}{{{all}}}",
}


@dataclass(frozen=True)
class RuleFunction:
    signature: Signature
    operator: str
    """Its name as a string literal, for error messages."""
    lines: list[str]


def lower_rule(operator: Operator) -> RuleFunction | None:
    structure, signature = operator.owned_structure, signatures.of_meta(operator)
    rule = structure.rule if structure else operator.rule
    if rule is None or signature is None:
        return None
    lines = rule_lines(
        rule, structure.inputs if structure else operator.schema.arguments
    )
    return RuleFunction(signature, cpp_literal(str(operator.name)), lines)


def rule_lines(rule: tree.ShapeRule, inputs: Iterable[Argument]) -> list[str]:
    emitter = _Emitter(Variables(inputs))
    lines = [line for helper in rule.helpers for line in emitter.helper(helper)]
    return [*lines, *emitter.function_body(rule.body)]


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _assignments(body: Iterable[tree.Statement]) -> Iterator[Local]:
    for statement in body:
        match statement:
            case tree.Assign(target):
                yield target
            case tree.If(_, then, otherwise):
                yield from _assignments((*then, *otherwise))
            case tree.For(_, _, inner):
                yield from _assignments(inner)


class _Emitter:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._names: dict[Local | tree.Function, str] = {}
        self._declared: set[Local] = set()

    def _name(self, item: Local | tree.Function) -> str:
        if item not in self._names:
            self._names[item] = self._variables.local(item.name)
        return self._names[item]

    def _parameter(self, variable: Local) -> str:
        return f"const {in_rule(variable.type)}& {self._name(variable)}"

    def helper(self, helper: tree.Function) -> Iterator[str]:
        given = (self._parameter(p) for p in helper.parameters if p.type != NONE)
        head = f"[&]({', '.join(given)}) -> {in_rule(helper.result)}"
        yield f"const auto {self._name(helper)} = {head} {{"
        yield from _indented(self.function_body(helper.body))
        yield "};"

    def function_body(self, body: tuple[tree.Statement, ...]) -> Iterator[str]:
        """As in Python, a variable first assigned in a branch outlives the branch."""
        self._declared = set()
        for statement in body:
            if not isinstance(statement, tree.Assign):
                for local in _assignments([statement]):
                    if local not in self._declared and not local.serial:
                        self._declared.add(local)
                        start = "rule::cpu()" if local.type == tree.DEVICE else ""
                        yield f"{in_rule(local.type)} {self._name(local)}{{{start}}};"
            yield from self._statement(statement)

    def _block(self, body: tuple[tree.Statement, ...]) -> Iterator[str]:
        return _indented(line for inner in body for line in self._statement(inner))

    def _statement(self, statement: tree.Statement) -> Iterator[str]:
        cpp = self._expression
        match statement:
            case tree.Assign(target, value):
                declared = (
                    "" if target in self._declared else f"{in_rule(target.type)} "
                )
                self._declared.add(target)
                yield f"{declared}{self._name(target)} = {cpp(value)};"
            case tree.Do(action):
                yield f"{cpp(action)};"
            case tree.Check(condition, message):
                describe = f"[&] {{ return {cpp(message)}; }}"
                yield f"rule::check({cpp(condition)}, {describe});"
            case tree.Raise(exception, message):
                yield f"rule::fail(rule::Error::{exception}, {cpp(message)});"
            case tree.If(condition, then, otherwise):
                yield f"if (rule::decide({cpp(condition)})) {{"
                yield from self._block(then)
                if otherwise:
                    yield "} else {"
                    yield from self._block(otherwise)
                yield "}"
            case tree.For(variable, sequence, body):
                # A copy, since the body may assign to the variable that holds it.
                items = f"{in_rule(sequence.type)}({cpp(sequence)})"
                yield f"for ({self._parameter(variable)} : {items}) {{"
                yield from self._block(body)
                yield "}"
            case tree.Return(values):
                listed = ", ".join(map(cpp, values))
                listed = f"{{{listed}}}" if len(values) > 1 else listed
                yield f"return {listed};" if values else "return;"

    def _expression(self, node: Expression) -> str:
        cpp, type = self._expression, node.type
        match node:
            case tree.Literal(_, str(name)) if type.sort is not Sort.STR:
                return cpp_literal(Constant(name))
            case tree.Literal(_, value):
                return f"{in_rule(type)}({'' if value is None else cpp_literal(value)})"
            case tree.Input(_, name):
                if type.container or type.sort in _CONVERTED_SORTS:
                    argument = self._variables.of[name]
                    return f"rule::from_argument<{in_rule(type)}>({argument})"
                return self._variables.of[name]
            case Local():
                return self._name(node)
            case tree.Call(_, function, operands):
                passed = (cpp(operand) for operand in operands if operand.type != NONE)
                return f"{self._name(function)}({', '.join(passed)})"
            case tree.Each(_, operation, variable, sequence, element):
                step = f"[&]({self._parameter(variable)}) {{ return {cpp(element)}; }}"
                return f"rule::{operation}({cpp(sequence)}, {step})"
        given = [self._operand(node, operand) for operand in node.operands]
        spelling = _SPELLINGS.get(node.operation, f"rule::{node.operation}({{all}})")
        return spelling.format(*given, all=", ".join(given), type=in_rule(type))

    def _operand(self, node: tree.Apply, operand: Expression) -> str:
        if node.operation is Op.JOIN and isinstance(operand, tree.Literal):
            return cpp_literal(operand.value)
        return self._expression(operand)
