"""Picks an operator's overload and calls it through `torch.ops`.

Where there are pybind11 bindings, which pick the same overload, this is the way only
for tracing, tensor subclasses and mistakes.
"""

import keyword
import numbers
from collections.abc import Sequence
from typing import Any

import torch

from . import _library, _private

_INTEGERS = (int, torch.SymInt, numbers.Integral)
_REALS = (*_INTEGERS, float, torch.SymFloat, numbers.Real)
_NUMBERS = (*_REALS, complex, torch.SymBool, numbers.Complex)

# By the name that torch prints for a schema type: its name here, and its classes.
_LEAVES: dict[str, tuple[str, tuple[type, ...]]] = {
    "Tensor": ("Tensor", (torch.Tensor,)),
    "int": ("int", _INTEGERS),
    "float": ("float", _REALS),
    "complex": ("complex", _NUMBERS),
    "number": ("number", _NUMBERS),
    "bool": ("bool", (bool, torch.SymBool)),
    "str": ("str", (str,)),
    "ScalarType": ("torch.dtype", (torch.dtype,)),
    "Layout": ("torch.layout", (torch.layout,)),
    "MemoryFormat": ("torch.memory_format", (torch.memory_format,)),
    "QScheme": ("torch.qscheme", (torch.qscheme,)),
    "Device": ("torch.device", (torch.device, str)),
    "Generator": ("torch.Generator", (torch.Generator,)),
    "Stream": ("torch.Stream", (torch.Stream,)),
    "Storage": ("storage", (torch.UntypedStorage, torch.TypedStorage)),
}
_LEAVES |= {f"Sym{name.title()}": _LEAVES[name] for name in ("int", "bool")}
_SCRIPT_OBJECTS = (torch.ScriptObject, _private.FakeScriptObject)
# The names of the values, in the order that torch numbers them.
_CONSTANTS = {
    "Layout": "strided sparse_coo sparse_csr _mkldnn "
    "sparse_csc sparse_bsr sparse_bsc jagged",
    "MemoryFormat": "contiguous_format preserve_format channels_last channels_last_3d",
    "QScheme": "per_tensor_affine per_channel_affine per_tensor_symmetric "
    "per_channel_symmetric per_channel_affine_float_qparams",
}
_ENUMERATIONS = ("ScalarType", *_CONSTANTS)
_dtypes: dict[int, torch.dtype] = {}


def _constant(enumeration: str, number: int) -> Any:
    if enumeration in _CONSTANTS:
        return getattr(torch, _CONSTANTS[enumeration].split()[number])
    if not _dtypes:
        # Each release adds dtypes, and this operator gives a dtype's number.
        every = [each for each in vars(torch).values() if isinstance(each, torch.dtype)]
        _dtypes.update({torch.ops.aten.promote_types(d, d): d for d in every})
    return _dtypes[number]


class _Type:
    def __init__(self, type: Any, size: int | None = None) -> None:
        self.is_optional: bool = type.kind() == "OptionalType"
        type = type.getElementType() if self.is_optional else type
        self.kind: str = type.kind()
        self.size = size or 0
        self.enumeration = str(type) if str(type) in _ENUMERATIONS else None
        self.items = tuple(map(_Type, type.containedTypes() if self.is_nested else ()))
        # torch itself checks which class a TorchBind object has.
        others = _SCRIPT_OBJECTS if self.kind == "ClassType" else (object,)
        self.name, self.classes = _LEAVES.get(str(type), (str(type), others))
        self.is_number = self.classes in (_INTEGERS, _REALS, _NUMBERS)
        self.has_enumeration: bool = self.enumeration is not None or any(
            item.has_enumeration for item in self.items
        )
        if self.is_nested:
            container = self.kind.removesuffix("Type").lower()
            self.name = f"{container}[{', '.join(item.name for item in self.items)}]"
        self.name += " | None" * self.is_optional

    @property
    def is_nested(self) -> bool:
        return self.kind in ("ListType", "TupleType", "DictType")

    def accepts(self, value: Any, loosely: bool) -> bool:
        if value is None:
            return self.is_optional
        if isinstance(value, torch.fx.Proxy):
            return loosely or self.classes == (torch.Tensor,)
        if not self.items:
            if loosely and self.is_number and isinstance(value, torch.Tensor):
                return value.numel() == 1
            return isinstance(value, self.classes)
        if self.kind == "DictType":
            keys, values = self.items
            return isinstance(value, dict) and all(
                keys.accepts(key, False) and values.accepts(item, False)
                for key, item in value.items()
            )
        if not _is_sequence(value):
            return self.size > 0 and self.items[0].accepts(value, loosely)
        types = self.items * len(value) if self.kind == "ListType" else self.items
        return len(types) == len(value) and all(
            types[index].accepts(item, loosely) for index, item in enumerate(value)
        )

    def convert(self, value: Any) -> Any:
        """An accepted value, in the form that `torch.ops` takes."""
        if value is None or isinstance(value, torch.fx.Proxy):
            return value
        if self.kind == "ListType":
            values = value if _is_sequence(value) else [value] * self.size
            return [self.items[0].convert(item) for item in values]
        if self.kind == "TupleType":
            return tuple(value)
        if self.kind == "NumberType" and hasattr(value, "item"):
            return value.item()  # a tensor's or NumPy's
        if self.kind == "DeviceObjType" and isinstance(value, str):
            return torch.device(value)
        return value

    def is_ready(self, value: Any) -> bool:
        """Whether `torch.ops` takes every accepted value of this class as it is."""
        if type(value) in (list, tuple) and self.kind == "ListType":
            return not self.items[0].is_nested and all(
                map(self.items[0].is_ready, value)
            )
        return value is None or (not self.items and self.convert(value) is value)

    def restore(self, result: Any) -> Any:
        """`torch.ops` returns a dtype, a layout and their like as numbers."""
        if not self.has_enumeration:
            return result
        if isinstance(result, int) and self.enumeration:
            return _constant(self.enumeration, result)
        if isinstance(result, list):
            return [self.items[0].restore(item) for item in result]
        return _restore(self.items, result) if isinstance(result, tuple) else result


def _restore(types: tuple[_Type, ...], results: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(types[index].restore(item) for index, item in enumerate(results))


def default_of(argument: Any) -> Any:
    return _Type(argument.real_type).restore(argument.default_value)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


class _Parameter:
    def __init__(self, argument: Any) -> None:
        self.schema_name: str = argument.name
        self.name: str = argument.name + "_" * keyword.iskeyword(argument.name)
        self.type = _Type(argument.real_type, argument.N)
        self.is_required = not argument.has_default_value()
        self.is_keyword_only: bool = argument.kwarg_only


class _Overload:
    def __init__(self, op: Any) -> None:
        self.op, schema = op, _private.schema(op)
        self.parameters = {p.name: p for p in map(_Parameter, schema.arguments)}
        self.positional = [p for p in self.parameters.values() if not p.is_keyword_only]
        names = [parameter.name for parameter in self.positional]
        keywords = list(self.parameters)[len(names) :]
        self.usage = f"({', '.join(names + ['*'] * bool(keywords) + keywords)})"
        self.returns = tuple(_Type(result.real_type) for result in schema.returns)
        self.has_enumeration = any(type.has_enumeration for type in self.returns)

    def with_receiver(
        self, receiver: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A method's arguments; `self` need not be the schema's first."""
        index = [parameter.name for parameter in self.positional].index("self")
        if index > len(args):
            return args, {**kwargs, "self": receiver}
        return (*args[:index], receiver, *args[index:]), kwargs

    def objection(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], loosely: bool
    ) -> str | None:
        if len(args) > len(self.positional):
            return f"takes at most {len(self.positional)} positional arguments"
        given = {self.positional[index].name: arg for index, arg in enumerate(args)}
        for name in kwargs:
            if name not in self.parameters:
                return f"has no argument '{name}'"
            if name in given:
                return f"got two values for '{name}'"
        given.update(kwargs)
        for name, parameter in self.parameters.items():
            if name not in given and parameter.is_required:
                return f"needs the argument '{name}'"
            if name in given and not parameter.type.accepts(given[name], loosely):
                return f"needs '{name}' to be {parameter.type.name}"
        return None

    def needs_no_help(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        given = [*zip(self.positional, args, strict=False)]
        given += [(self.parameters[name], value) for name, value in kwargs.items()]
        return not self.has_enumeration and all(
            parameter.name == parameter.schema_name and parameter.type.is_ready(value)
            for parameter, value in given
        )

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        values = [self.positional[i].type.convert(arg) for i, arg in enumerate(args)]
        keywords = {
            self.parameters[name].schema_name: self.parameters[name].type.convert(value)
            for name, value in kwargs.items()
        }
        result = self.op(*values, **keywords)
        if not self.has_enumeration:
            return result
        if len(self.returns) == 1:
            return self.returns[0].restore(result)
        return _restore(self.returns, result) if isinstance(result, tuple) else result


class Overloads:
    """The overloads behind one Python function, in the order that they are tried."""

    def __init__(self, name: str, *overloads: str) -> None:
        self._name, self._names = name, overloads
        self._chosen: dict[tuple[Any, ...], Any] = {}
        self._look_up()

    def _look_up(self) -> None:
        found = (_library.find(f"{self._name}.{each}") for each in self._names)
        self._overloads = [_Overload(op) for op in found if op is not None]
        self._has_out = any(
            "out" in overload.parameters and overload.parameters["out"].is_required
            for overload in self._overloads
        )
        # A tuple is also told apart by its length, and a dict by what it holds.
        types = (p.type for o in self._overloads for p in o.parameters.values())
        self._classes_decide = all(
            type.kind not in ("TupleType", "DictType") for type in types
        )

    def call_eagerly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Remembers the overload that these classes of arguments lead to."""
        values = (*args, *kwargs.values()) if kwargs else args
        key = (*kwargs, *map(type, values))
        if list in key or tuple in key:
            lists = (value for value in values if type(value) in (list, tuple))
            key += tuple(frozenset(map(type, items)) for items in lists)
        if (op := self._chosen.get(key)) is not None:
            return op(*args, **kwargs)
        fitting = (o for o in self._overloads if not o.objection(args, kwargs, False))
        overload = next(fitting, None) if self._classes_decide else None
        if overload and overload.needs_no_help(args, kwargs):
            self._chosen[key] = overload.op
        return self.call(args, kwargs)

    def call(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], receiver: Any = None
    ) -> Any:
        if not self._overloads:
            self._look_up()
        if not self._overloads:
            raise NotImplementedError(
                f"{self._name} is not registered: this build leaves it out, or its "
                "library has not been loaded"
            )
        if self._has_out and "out" in kwargs and kwargs["out"] is None:
            kwargs = {name: value for name, value in kwargs.items() if name != "out"}
        objections = ""
        # A tensor stands for a number only if no overload takes it as a tensor.
        for loosely in (False, True):
            for overload in self._overloads:
                values, keywords = args, kwargs
                if receiver is not None:
                    values, keywords = overload.with_receiver(receiver, args, kwargs)
                objection = overload.objection(values, keywords, loosely)
                if objection is None:
                    return overload.call(values, keywords)
                if loosely:
                    objections += f"\n  {overload.usage} {objection}"
        given = [type(value).__name__ for value in args]
        given += [f"{name}={type(value).__name__}" for name, value in kwargs.items()]
        raise TypeError(f"{self._name} cannot take ({', '.join(given)}):{objections}")
