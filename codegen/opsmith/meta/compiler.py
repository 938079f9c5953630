"""Compiles a whole rule, and the helpers that it calls."""

import ast
from collections.abc import Sequence

from opsmith.diagnostics import Report, Rule, Text
from opsmith.meta.definitions import Definitions
from opsmith.meta.expressions import check, expect
from opsmith.meta.scope import AlreadyReported, Binding, Compilation, Scope, Unusable
from opsmith.meta.statements import BodyChecker, always_leaves
from opsmith.meta.syntax import Block
from opsmith.meta.values import NOTHING, type_in_rule
from opsmith.model.shape_rule import (
    NONE,
    OUTPUT,
    TENSOR,
    Expression,
    Function,
    Input,
    Local,
    ShapeRule,
    ValueType,
)
from opsmith.schema import Argument
from opsmith.schema.names import python_name

META_RETURN = Rule(
    "meta-return",
    """A rule does not return one new tensor for each output, on every path.

    An operator that returns nothing, or only hands back its arguments, may have a
    rule of assertions alone.""",
    "- func: f(Tensor self) -> (Tensor, Tensor)\n  meta: return torch.empty_like(self)",
)


def compile_rule(
    text: Text,
    inputs: Sequence[Argument],
    output_count: int,
    definitions: Definitions,
    report: Report,
) -> ShapeRule | None:
    """The rule, or None if mistakes in it were added to the report."""

    def outputs(scope: Scope, node: ast.Return) -> tuple[Expression, ...]:
        items = [] if node.value is None else [node.value]
        items = node.value.elts if isinstance(node.value, ast.Tuple) else items
        if len(items) != output_count:
            message = f"this returns {len(items)}, and the operator has {output_count}"
            help = "return one new tensor for each output"
            raise META_RETURN.mistake(scope.block.span_of(node), message, help)
        for item in items:
            if check(scope, item).type == TENSOR:
                help = f"write `torch.empty_like({ast.unparse(item)})`"
                message = "this is an argument, not a new tensor"
                raise META_RETURN.mistake(scope.block.span_of(item), message, help)
        return tuple(expect(scope, item, OUTPUT) for item in items)

    errors = report.error_count
    with report:
        block = Block(text)
        compilation = Compilation(definitions, report, _check_helper)
        names = {python_name(argument.name): _input(argument) for argument in inputs}
        scope = Scope(compilation, block, names)
        body = BodyChecker(outputs).function(scope, block.statements)
        if report.error_count > errors:
            return None
        if output_count and not always_leaves(body):
            span = block.span_of(block.statements[-1]) if body else text.span
            help = "end with `return`, as in `return torch.empty_like(self)`"
            raise META_RETURN.mistake(
                span, "the rule can end without its outputs", help
            )
        return ShapeRule(tuple(compilation.helpers.values()), body, output_count)
    return None


def returns_values(text: Text) -> bool:
    """Whether the rule is more than assertions. Raises Mistake."""
    return any(
        isinstance(node, ast.Return) and node.value is not None
        for statement in Block(text).statements
        for node in ast.walk(statement)
    )


def _input(argument: Argument) -> Binding:
    if (type := type_in_rule(argument.type)) is None:
        problem = f"is a `{argument.type}`, which a rule cannot read"
        return Unusable(problem, "check it in the kernel, or write a C++ meta function")
    return Input(type, argument.name)


def _check_helper(
    scope: Scope, helper: ast.FunctionDef, parameters: tuple[Local, ...]
) -> Function:
    results: list[ValueType] = []

    def result(scope: Scope, node: ast.Return) -> tuple[Expression, ...]:
        value = check(scope, node.value) if node.value else NOTHING
        results.append(value.type)
        if value.type != results[0]:
            message = f"this returns `{value.type}`, and an earlier one `{results[0]}`"
            raise scope.block.mistyped(node, message, "return one type on every path")
        return () if value == NOTHING else (value,)

    report = scope.compilation.report
    errors = report.error_count
    scope.names.update({p.name: NOTHING if p.type == NONE else p for p in parameters})
    body = BodyChecker(result).function(scope, helper.body)
    if report.error_count > errors:
        raise AlreadyReported
    type = results[0] if results else NONE
    if type != NONE and not always_leaves(body):
        message = f"`{helper.name}` can end without a value"
        span = scope.block.span_of(helper.body[-1])
        raise META_RETURN.mistake(span, message, "end every path with `return`")
    return Function(helper.name, parameters, body, type)
