"""Which values each way of calling takes for each type.

The tables for torch were found by experiment, and the tests repeat it.
"""

import enum
from functools import cache

from opsmith.compat.samples import NONE, ONE_ELEMENT, TENSOR, Sample, samples
from opsmith.schema import BaseType, ListType, OptionalType, TupleType, Type, required


class Binder(enum.Enum):
    TORCH_OPS = enum.auto()
    """Takes the first overload to which it can convert the arguments."""
    GENERATED = enum.auto()
    """opsmith's functions: by the stub's types, then with tensors for numbers."""
    SCRIPT = enum.auto()
    """Tries every overload without conversions, then every one with them."""


class Fit(enum.Flag):
    REFUSED = 0
    BINDS = 1
    AT_ONCE = 2
    """In the first pass over the overloads."""
    KEEPS_MEANING = 4

    EXACT = BINDS | AT_ONCE | KEEPS_MEANING
    CONVERTED = BINDS | KEEPS_MEANING
    MISREAD = BINDS | AT_ONCE


def _row(
    exact: str, *, converted: str = "", misread: str = "", misread_late: str = ""
) -> dict[str, Fit]:
    kinds_of = {
        Fit.EXACT: exact,
        Fit.CONVERTED: converted,
        Fit.MISREAD: misread,
        Fit.BINDS: misread_late,
    }
    return {kind: fit for fit, kinds in kinds_of.items() for kind in kinds.split()}


_ENUMERATIONS = "ScalarType Layout MemoryFormat QScheme"
_SYNONYMS = {"DeviceIndex": "int", "Dimname": "str"}

# For each type, the kinds of sample. A type that has no row takes only its own kind.
_EVERYWHERE = {
    "Tensor": _row("Tensor one-element"),
    "str": _row("str device-name"),
    "Device": _row("Device device-name"),
}
_TORCH_OPS = _EVERYWHERE | {
    "int": _row("int bool one-element", misread=_ENUMERATIONS),
    "SymInt": _row("int bool one-element SymInt"),
    "float": _row("float int bool one-element"),
    "complex": _row("complex float int bool one-element"),
    "bool": _row("bool", misread="int float complex one-element None"),
    "SymBool": _row("bool SymBool", misread="int float complex one-element None"),
    "Scalar": _row(
        "int float bool complex SymInt SymBool",
        misread="ScalarType Layout QScheme",
    ),
    "QScheme": _row("QScheme", misread="int bool"),
    **{
        name: _row(name, misread="int bool one-element")
        for name in ("ScalarType", "Layout", "MemoryFormat")
    },
}
_GENERATED = _EVERYWHERE | {
    **dict.fromkeys(("int", "SymInt"), _row("int bool", converted="one-element")),
    "float": _row("float int bool", converted="one-element"),
    "complex": _row("complex float int bool", converted="one-element"),
    "Scalar": _row("complex float int bool", converted="one-element"),
    "SymBool": _row("bool"),
    "Device": _row("Device device-name", misread="str"),
}
_SCRIPT = _EVERYWHERE | {
    **dict.fromkeys(
        ("int", "SymInt"),
        _row("int", converted="bool one-element", misread=_ENUMERATIONS),
    ),
    "float": _row("float", converted="bool one-element"),
    "complex": _row("complex", converted="one-element"),
    "Scalar": _row(
        "int float complex", converted="bool one-element", misread=_ENUMERATIONS
    ),
    "Device": _row("Device", converted="device-name"),
    "QScheme": {},
    **{
        name: _row("", misread=f"int {_ENUMERATIONS}", misread_late="bool one-element")
        | _row(name)
        for name in ("ScalarType", "Layout", "MemoryFormat")
    },
}
_TABLES = {
    Binder.TORCH_OPS: _TORCH_OPS,
    Binder.GENERATED: _GENERATED,
    Binder.SCRIPT: _SCRIPT,
}
# For each T, the kinds that torch repeats N times for a `T[N]`.
_REPEATED = {
    Binder.TORCH_OPS: {"int": ("int", "bool"), "float": ("float",)},
    Binder.SCRIPT: {
        **dict.fromkeys(("int", "SymInt"), ("int", *_ENUMERATIONS.split())),
        "float": ("float",),
    },
}


@cache
def fit(binder: Binder, type: Type, sample: Sample) -> Fit:
    """How an argument of the type takes the value."""
    if binder is Binder.TORCH_OPS and (str(type), sample) == ("Tensor", NONE):
        return Fit.MISREAD  # The kernel gets an undefined tensor.
    return _fit(binder, type, sample)


@cache
def usual_values(binder: Binder, type: Type) -> tuple[Sample, ...]:
    """The values that the type is meant for, and that bind without conversion."""
    return tuple(s for s in samples(type) if fit(binder, type, s) is Fit.EXACT)


def _fit(binder: Binder, type: Type, sample: Sample) -> Fit:
    if isinstance(type, OptionalType):
        return Fit.EXACT if sample == NONE else _fit(binder, type.element, sample)
    if isinstance(type, ListType):
        return _fit_list(binder, type, sample)
    if isinstance(type, TupleType):
        is_tuple = sample.kind == "tuple" or binder is not Binder.SCRIPT
        if not is_tuple or len(sample.items) != len(type.elements):
            return Fit.REFUSED
        return _fit_items(binder, type.elements, sample)
    name = _SYNONYMS.get(str(type), str(type))
    row = _TABLES[binder].get(name, {name: Fit.EXACT})
    return row.get(sample.kind, Fit.REFUSED)


def _fit_items(binder: Binder, types: tuple[Type, ...], sample: Sample) -> Fit:
    whole = Fit.EXACT
    for type, item in zip(types, sample.items, strict=True):
        whole &= _fit(binder, type, item)
    is_converted_inside = binder is Binder.SCRIPT and Fit.AT_ONCE not in whole
    return Fit.REFUSED if is_converted_inside else whole


def _fit_list(binder: Binder, type: ListType, sample: Sample) -> Fit:
    element = type.element
    if sample.items:
        if binder is Binder.SCRIPT and sample.kind == "list":
            # A TorchScript list must be of the very type, not of a narrower one.
            is_optional = isinstance(element, OptionalType)
            if is_optional != (NONE in sample.items) or str(element) == "Scalar":
                return Fit.REFUSED
        return _fit_items(binder, (element,) * len(sample.items), sample)
    if type.size and _is_repeated(binder, element, sample):
        return _fit(binder, element, sample)
    if binder is Binder.TORCH_OPS and _is_iterated(element, sample):
        return Fit.MISREAD
    return Fit.REFUSED


def _is_repeated(binder: Binder, element: Type, sample: Sample) -> bool:
    if binder is Binder.GENERATED:
        return sample != NONE
    return sample.kind in _REPEATED[binder].get(str(element), ())


def _is_iterated(element: Type, sample: Sample) -> bool:
    """Some lists are filled from anything that Python can iterate over."""
    if sample == TENSOR and isinstance(element, OptionalType):
        return bool(_fit(Binder.TORCH_OPS, element, ONE_ELEMENT))
    is_text = sample.kind in ("str", "device-name")
    return is_text and required(element) == BaseType("str")
