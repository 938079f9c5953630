"""Every spelling of each schema type: one row a type, and rules for the composites."""

from dataclasses import dataclass
from functools import cache

from opsmith.model import Abi
from opsmith.model.shape_rule import Sort, ValueType
from opsmith.schema import (
    BaseType,
    ClassType,
    ListType,
    OptionalType,
    TupleType,
    Type,
    leaves,
    required,
)
from opsmith.schema.names import is_cpp_identifier


@dataclass(frozen=True)
class Row:
    cpp: str
    """The C++ type that owns a value."""
    python: str
    """The annotation of a returned value. A class is in the schema's words."""
    python_also: str = ""
    """What else an argument may be."""
    cpp_parameter: str = ""
    """How it is passed, unless by value."""
    cpp_list: str = ""
    """How a list of it is passed, unless as a vector."""
    cpp_optional_list: str = ""
    concrete: str = ""
    """The type that a kernel gets in place of a symbolic one."""
    stable: str = ""
    """The C++ type under the stable ABI, if that has one."""


ROWS = {
    "Tensor": Row(
        "at::Tensor",
        "Tensor",
        cpp_parameter="const at::Tensor&",
        cpp_list="at::TensorList",
        stable="torch::stable::Tensor",
    ),
    "int": Row(
        "int64_t",
        "int",
        cpp_list="at::IntArrayRef",
        cpp_optional_list="at::OptionalIntArrayRef",
        stable="int64_t",
    ),
    "SymInt": Row(
        "c10::SymInt",
        "int",
        python_also="torch.SymInt",
        cpp_list="c10::SymIntArrayRef",
        cpp_optional_list="at::OptionalSymIntArrayRef",
        concrete="int",
    ),
    "float": Row("double", "float", cpp_list="at::ArrayRef<double>", stable="double"),
    "bool": Row("bool", "bool", stable="bool"),
    "SymBool": Row("c10::SymBool", "bool", "torch.SymBool", concrete="bool"),
    "complex": Row("c10::complex<double>", "complex"),
    "str": Row(
        "std::string", "str", cpp_parameter="std::string_view", stable="std::string"
    ),
    "Scalar": Row(
        "at::Scalar",
        "bool | int | float | complex",
        cpp_parameter="const at::Scalar&",
        cpp_list="at::ArrayRef<at::Scalar>",
    ),
    "ScalarType": Row(
        "at::ScalarType", "torch.dtype", stable="torch::headeronly::ScalarType"
    ),
    "Layout": Row("at::Layout", "torch.layout", stable="torch::headeronly::Layout"),
    "MemoryFormat": Row(
        "at::MemoryFormat",
        "torch.memory_format",
        stable="torch::headeronly::MemoryFormat",
    ),
    "QScheme": Row("at::QScheme", "torch.qscheme"),
    "Device": Row("at::Device", "torch.device", "str", stable="torch::stable::Device"),
    "DeviceIndex": Row("int64_t", "int", stable="int64_t"),
    "Generator": Row("at::Generator", "torch.Generator"),
    "Storage": Row("at::Storage", "torch.UntypedStorage"),
    "Stream": Row("at::Stream", "torch.Stream"),
    "Dimname": Row("at::Dimname", "str | None", cpp_list="at::DimnameList"),
}


def cpp_class(type: ClassType) -> str:
    parts = type.namespace, type.name
    return "".join(f"::{p}" if is_cpp_identifier(p) else f"::{p}_" for p in parts)


def _row(type: BaseType | ClassType) -> Row:
    if isinstance(type, BaseType):
        return ROWS[type.name]
    pointer = f"c10::intrusive_ptr<{cpp_class(type)}>"
    return Row(pointer, str(type), cpp_parameter=f"const {pointer}&")


@cache
def cpp_value(type: Type, abi: Abi = Abi.ATEN) -> str:
    match type:
        case OptionalType(element):
            return f"std::optional<{cpp_value(element, abi)}>"
        case ListType(BaseType("bool"), size) if abi is Abi.ATEN:
            return "c10::List<bool>" if size is None else f"std::array<bool, {size}>"
        case ListType(element):
            return f"std::vector<{cpp_value(element, abi)}>"
        case TupleType(elements):
            return f"std::tuple<{', '.join(cpp_value(e, abi) for e in elements)}>"
    return _row(type).cpp if abi is Abi.ATEN else _row(type).stable


@cache
def cpp_parameter(type: Type, abi: Abi = Abi.ATEN) -> str:
    """As ATen passes it, except that a tensor that is written to is `const` too.

    A tensor is a handle, and torch cannot box every signature that has a `Tensor&`.
    """
    if abi is Abi.STABLE:
        is_small = str(required(type)) in ROWS.keys() - {"Tensor", "str"}
        return cpp_value(type, abi) if is_small else f"const {cpp_value(type, abi)}&"
    match type:
        case BaseType() | ClassType():
            return _row(type).cpp_parameter or _row(type).cpp
        case ListType(BaseType(name)) if ROWS[name].cpp_list:
            return ROWS[name].cpp_list
        case ListType(OptionalType(BaseType("Tensor"))):
            return "const c10::List<std::optional<at::Tensor>>&"
        case ListType(BaseType("bool"), int()):
            return cpp_value(type)
        case OptionalType(ListType(BaseType(name))) if ROWS[name].cpp_optional_list:
            return ROWS[name].cpp_optional_list
        case OptionalType(element):
            inner = cpp_parameter(element)
            if inner.startswith("const "):
                return f"const std::optional<{inner.removeprefix('const ')[:-1]}>&"
            return f"std::optional<{inner}>"
    return f"const {cpp_value(type)}&"


def cpp_returns(types: tuple[Type, ...], abi: Abi) -> str:
    if len(types) == 1 and not isinstance(types[0], TupleType):
        return cpp_value(types[0], abi)
    return cpp_value(TupleType(types), abi) if types else "void"


@cache
def concrete(type: Type) -> Type:
    """`int[]?` for `SymInt[]?`. Deeper lists stay as they are."""
    match type:
        case BaseType(name) if ROWS[name].concrete:
            return BaseType(ROWS[name].concrete)
        case ListType(BaseType("SymInt") as element, size):
            return ListType(concrete(element), size)
        case OptionalType(element):
            return OptionalType(concrete(element))
    return type


def takes_one_for_all(type: Type) -> bool:
    """Whether a caller may give one item for the whole list, as for `int[2]`."""
    inner = required(type)
    is_sized = isinstance(inner, ListType) and inner.size is not None
    return is_sized and str(leaves(inner)[0]) in ("int", "SymInt", "float")


@cache
def python_parameter(type: Type) -> str:
    match type:
        case OptionalType(element):
            return _or_none(python_parameter(element))
        case ListType(element):
            item = python_parameter(element)
            return f"{item} | " * takes_one_for_all(type) + f"Sequence[{item}]"
        case TupleType(elements):
            return f"tuple[{', '.join(map(python_parameter, elements))}]"
    return " | ".join(filter(None, (_row(type).python, _row(type).python_also)))


@cache
def python_value(type: Type) -> str:
    match type:
        case OptionalType(element):
            return _or_none(python_value(element))
        case ListType(element):
            return f"list[{python_value(element)}]"
        case TupleType(elements):
            return f"tuple[{', '.join(map(python_value, elements))}]"
    return _row(type).python


def _or_none(annotation: str) -> str:
    return annotation.removesuffix(" | None") + " | None"


_SORTS = {
    Sort.INT: "rule::Int",
    Sort.FLOAT: "rule::Float",
    Sort.BOOL: "rule::Bool",
    Sort.STR: "rule::Str",
    Sort.TENSOR: "opsmith::Tensor",
    Sort.DTYPE: "opsmith::ScalarType",
    Sort.DEVICE: "opsmith::Device",
    Sort.MEMORY_FORMAT: "opsmith::MemoryFormat",
    Sort.OUTPUT: "opsmith::TensorSpec",
    Sort.CONTEXT: "opsmith::Tensor",
    Sort.NONE: "void",
}


def in_rule(type: ValueType) -> str:
    """The C++ type of a value inside a shape rule."""
    name = _SORTS[type.sort]
    # The public headers name this without including the rules' own.
    if type.container and type.sort is Sort.OUTPUT:
        name = "opsmith::TensorSpecs"
    elif type.container:
        name = f"rule::List<{name}>"
    return f"std::optional<{name}>" if type.is_optional else name
