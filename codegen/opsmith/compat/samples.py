"""Values that stand for everything a caller may pass for a type."""

from functools import cache
from typing import NamedTuple

from opsmith.schema import BaseType, ListType, OptionalType, TupleType, Type
from opsmith.schema.table import ROWS


class Sample(NamedTuple):
    """Two values of one `kind` are taken or refused by the same types."""

    kind: str
    text: str
    """The value in Python, where `x` is a tensor."""
    items: tuple["Sample", ...] = ()

    @property
    def is_symbolic(self) -> bool:
        return self.kind.startswith("Sym") or any(i.is_symbolic for i in self.items)


TENSOR = Sample("Tensor", "x")
ONE_ELEMENT = Sample("one-element", "torch.tensor(2)")
NONE = Sample("None", "None")
DEVICE = Sample("Device", 'torch.device("cpu")')
_INT, _FLOAT = Sample("int", "2"), Sample("float", "2.5")
_BOOL, TEXT = Sample("bool", "True"), Sample("str", '"text"')


def _list(*items: Sample) -> Sample:
    return Sample("list", f"[{', '.join(item.text for item in items)}]", items)


def _tuple(*items: Sample) -> Sample:
    comma = "," * (len(items) == 1)
    return Sample("tuple", f"({', '.join(i.text for i in items)}{comma})", items)


@cache
def samples(type: Type) -> tuple[Sample, ...]:
    """The values that the type is meant for, the most usual first."""
    if isinstance(type, OptionalType):
        return (*samples(type.element), NONE)
    if isinstance(type, ListType):
        elements = samples(type.element)
        usual, length = elements[0], type.size or 2
        # Only the last item is None, so that the list still shows what it holds.
        lists = [
            _list(*[usual if last is NONE else last] * (length - 1), last)
            for last in elements
        ]
        if type.size is None:
            return (*lists, _list(usual, usual, usual))
        return (*lists, *(e for e in elements if e in (_INT, _FLOAT, _BOOL)))
    if isinstance(type, TupleType):
        first = [samples(element)[0] for element in type.elements]
        varied = (
            _tuple(*first[:index], other, *first[index + 1 :])
            for index, element in enumerate(type.elements)
            for other in samples(element)[1:]
        )
        return (_tuple(*first), *varied)
    if isinstance(type, BaseType):
        inside = [samples(argument)[0].text for argument in type.arguments]
        return tuple(
            Sample(kind.format(*type.arguments), text.format(*inside))
            for kind, text in ROWS[type.name].samples.items()
        )
    return (Sample(str(type), f"torch.classes.{type.namespace}.{type.name}(...)"),)
