"""Reads the fake of an unstructured operator: a rule, or a Python function."""

from opsmith.diagnostics import Report, Rule
from opsmith.meta import Definitions, compile_rule
from opsmith.model import Role
from opsmith.model.shape_rule import OUTPUT, Container, ShapeRule, Sort, ValueType
from opsmith.read.entries import Entry
from opsmith.schema.forms import fresh_returns

BAD_FAKE = Rule(
    "bad-fake",
    """An operator has two fakes, or one that cannot describe it.

    The fake comes from one of `meta`, `fake`, a `Meta` kernel, a C++ meta function or
    an implicit composite. A rule can describe `Tensor`, `Tensor?` and `Tensor[]`
    results that are not views.""",
    """- func: f(Tensor self) -> Tensor
  fake: mylib.fakes:f
  dispatch: {CPU: f_cpu, Meta: f_meta}""",
)

_OUTPUT_TYPES = {
    "Tensor": OUTPUT,
    "Tensor?": ValueType(Sort.OUTPUT, is_optional=True),
    "Tensor[]": ValueType(Sort.OUTPUT, Container.LIST),
}


def check_one_fake(entry: Entry) -> None:
    """Raises Mistake."""
    key = "fake" if entry.fake else "meta" if entry.meta else None
    if key is None:
        return
    rivals = [
        f"the `{kernel.key}` kernel"
        for kernel in entry.dispatch
        if kernel.key.name == "Meta"
        or (kernel.key.role is Role.IMPLICIT_COMPOSITE and not entry.is_structured)
    ]
    if key == "fake" and (
        entry.meta or entry.is_structured or entry.structured_delegate
    ):
        rivals.append("the meta function")
    if not entry.is_structured and "dispatch" not in entry.places:
        rivals.append("an entry without `dispatch` is a composite, which")
    if rivals:
        message = f"{rivals[0]} already gives the fake"
        raise BAD_FAKE.mistake(entry.places[key], message, "keep one of the two")


def read_checking_rule(
    entry: Entry, definitions: Definitions, report: Report
) -> ShapeRule | None:
    """The rule of an operator whose kernel allocates. Raises Mistake."""
    if entry.meta is None or entry.is_structured:
        return None
    results = fresh_returns(entry.schema)
    for result in results:
        if result.is_aliased or str(result.type) not in _OUTPUT_TYPES:
            message = f"a rule cannot describe `{result}`"
            help = "write the fake in Python, and name it with `fake: module:function`"
            raise BAD_FAKE.mistake(entry.span_of(result), message, help)
    outputs = tuple(_OUTPUT_TYPES[str(result.type)] for result in results)
    arguments = entry.schema.arguments
    return compile_rule(
        entry.meta, arguments, outputs, definitions, report, kernel_allocates=True
    )
