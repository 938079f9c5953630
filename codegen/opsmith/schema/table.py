"""One row for each type of the schema language, with all that is particular to it."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field


class Literals(enum.Flag):
    """What a default may be written as."""

    NONE = 0
    INTEGER = enum.auto()
    REAL = enum.auto()
    TRUTH = enum.auto()
    TEXT = enum.auto()
    DEVICE = enum.auto()


@dataclass(frozen=True)
class Row:
    """In a spelling, `{0}` and `{1}` stand for the types in its parentheses."""

    cpp: str
    """The C++ type that owns a value."""
    python: str
    """The annotation of a returned value."""
    samples: Mapping[str, str]
    """What callers pass, by kind, the most usual first. `x` is a tensor."""
    python_also: str = ""
    """What else an argument may be."""
    cpp_parameter: str = ""
    """How it is passed, unless by value."""
    cpp_list: str = ""
    """How a list of it is passed, unless as a vector."""
    cpp_optional_list: str = ""
    cpp_header: str = ""
    """The one that defines it, unless `opsmith/types.h` does."""
    concrete: str = ""
    """The type that a kernel gets in place of a symbolic one."""
    stable: str = ""
    """The C++ type under the stable ABI, if that has one."""
    instead_of_stable: str = "pass it as an `int` or a `str`"
    in_rule: str = ""
    """What a shape rule sees it as, if it can."""
    literals: Literals = Literals.NONE
    takes_default: bool = True
    """Whether torch's parser lets it have any without a `?`."""
    constants: tuple[str, ...] = ()
    """Its values in the `torch` module, in the order that C++ numbers them."""
    words: Mapping[str, int] = field(default_factory=dict)
    """The only ones that torch's parser knows for a default, with their numbers."""
    taken_by: tuple[str, ...] = ()
    """The other types that also take what is passed for it."""
    parameters: tuple[tuple[str, ...], ...] = ()
    """For each type in its parentheses, those that it may be."""


DTYPES = (
    *("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"),
    *("complex32", "complex64", "complex128", "bool", "qint8", "quint8", "qint32"),
    "bfloat16",
)
_NUMBERED_DTYPES = (
    *DTYPES,
    *("quint4x2", "quint2x4", "bits1x8", "bits2x4", "bits4x2", "bits8", "bits16"),
    *("float8_e5m2", "float8_e4m3fn", "float8_e5m2fnuz", "float8_e4m3fnuz"),
    *("uint16", "uint32", "uint64"),
    *(f"{kind}{bits}" for kind in ("uint", "int") for bits in range(1, 8)),
    *("float8_e8m0fnu", "float4_e2m1fn_x2"),
)
DTYPE_SYNONYMS = {
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "chalf": "complex32",
    "cfloat": "complex64",
    "cdouble": "complex128",
}
MEMORY_FORMATS = (
    *("contiguous_format", "preserve_format", "channels_last", "channels_last_3d"),
)

_INT, _FLOAT, _BOOL = {"int": "2"}, {"float": "2.5"}, {"bool": "True"}
_COMPLEX, _TEXT = {"complex": "1j"}, {"str": '"text"'}
_DEVICE_NAME = {"device-name": '"cpu"'}
_NUMBERS = ("int", "SymInt", "DeviceIndex", "float", "complex", "Scalar")

ROWS = {
    "Tensor": Row(
        "at::Tensor",
        "Tensor",
        {"Tensor": "x", "one-element": "torch.tensor(2)"},
        cpp_parameter="const at::Tensor&",
        cpp_list="at::TensorList",
        stable="torch::stable::Tensor",
        in_rule="Tensor",
    ),
    "int": Row(
        "int64_t",
        "int",
        _INT,
        cpp_list="at::IntArrayRef",
        cpp_optional_list="at::OptionalIntArrayRef",
        stable="int64_t",
        in_rule="int",
        literals=Literals.INTEGER,
        words={"Mean": 1},
        taken_by=_NUMBERS,
    ),
    "SymInt": Row(
        "c10::SymInt",
        "int",
        _INT | {"SymInt": "x.size(0)"},
        python_also="torch.SymInt",
        cpp_list="c10::SymIntArrayRef",
        cpp_optional_list="at::OptionalSymIntArrayRef",
        concrete="int",
        stable="int64_t",
        in_rule="int",
        literals=Literals.INTEGER,
        words={"Mean": 1},
        taken_by=_NUMBERS,
    ),
    "float": Row(
        "double",
        "float",
        _FLOAT | _INT,
        cpp_list="at::ArrayRef<double>",
        stable="double",
        in_rule="float",
        literals=Literals.REAL,
        taken_by=("complex", "Scalar"),
    ),
    "bool": Row(
        "bool",
        "bool",
        _BOOL,
        stable="bool",
        in_rule="bool",
        literals=Literals.TRUTH,
        taken_by=("SymBool", *_NUMBERS),
    ),
    "SymBool": Row(
        "c10::SymBool",
        "bool",
        _BOOL | {"SymBool": "x.size(0) > 2"},
        python_also="torch.SymBool",
        concrete="bool",
        instead_of_stable="write `bool`",
        in_rule="bool",
        literals=Literals.TRUTH,
        takes_default=False,
    ),
    "complex": Row(
        "c10::complex<double>",
        "complex",
        _COMPLEX | _FLOAT | _INT,
        instead_of_stable="pass two `float`s",
        taken_by=("Scalar",),
    ),
    "str": Row(
        "std::string",
        "str",
        _TEXT | _DEVICE_NAME,
        cpp_parameter="std::string_view",
        stable="std::string",
        in_rule="str",
        literals=Literals.TEXT,
    ),
    "Scalar": Row(
        "at::Scalar",
        "bool | int | float | complex",
        _INT | _FLOAT | _BOOL | _COMPLEX,
        cpp_parameter="const at::Scalar&",
        cpp_list="at::ArrayRef<at::Scalar>",
        instead_of_stable="write `float` or `int`",
        in_rule="float",
        literals=Literals.INTEGER | Literals.REAL | Literals.TRUTH,
    ),
    "ScalarType": Row(
        "at::ScalarType",
        "torch.dtype",
        {"ScalarType": "torch.float32"},
        stable="torch::headeronly::ScalarType",
        in_rule="torch.dtype",
        constants=_NUMBERED_DTYPES,
        words={
            **{name: number for number, name in enumerate(_NUMBERED_DTYPES)},
            **{word: DTYPES.index(name) for word, name in DTYPE_SYNONYMS.items()},
            "complex": DTYPES.index("complex64"),
        },
    ),
    "Layout": Row(
        "at::Layout",
        "torch.layout",
        {"Layout": "torch.strided"},
        stable="torch::headeronly::Layout",
        constants=("strided", "sparse_coo", "sparse_csr"),
        words={"strided": 0},
    ),
    "MemoryFormat": Row(
        "at::MemoryFormat",
        "torch.memory_format",
        {"MemoryFormat": "torch.channels_last"},
        stable="torch::headeronly::MemoryFormat",
        in_rule="torch.memory_format",
        constants=MEMORY_FORMATS,
        words={"contiguous_format": 0},
    ),
    "QScheme": Row(
        "at::QScheme",
        "torch.qscheme",
        {"QScheme": "torch.per_tensor_affine"},
        takes_default=False,
    ),
    "Device": Row(
        "at::Device",
        "torch.device",
        {"Device": 'torch.device("cpu")'} | _DEVICE_NAME,
        python_also="str",
        stable="torch::stable::Device",
        in_rule="torch.device",
        literals=Literals.DEVICE,
    ),
    "DeviceIndex": Row(
        "int64_t",
        "int",
        _INT,
        stable="int64_t",
        in_rule="int",
        literals=Literals.INTEGER,
        taken_by=_NUMBERS,
    ),
    "Generator": Row(
        "at::Generator",
        "torch.Generator",
        {"Generator": "torch.Generator()"},
        instead_of_stable="pass a seed, as an `int` or in a tensor",
    ),
    "Storage": Row(
        "at::Storage",
        "torch.UntypedStorage",
        {"Storage": "x.untyped_storage()"},
        takes_default=False,
    ),
    "Stream": Row(
        "at::Stream", "torch.Stream", {"Stream": "torch.Stream()"}, takes_default=False
    ),
    "Dimname": Row("at::Dimname", "str | None", _TEXT, cpp_list="at::DimnameList"),
    "Dict": Row(
        "c10::Dict<{0}, {1}>",
        "dict[{0}, {1}]",
        {"Dict({0}, {1})": "{{{0}: {1}}}"},
        cpp_parameter="const c10::Dict<{0}, {1}>&",
        cpp_header="<ATen/core/Dict.h>",
        takes_default=False,
        instead_of_stable="pass its keys and its values as two lists",
        parameters=(
            ("str", "int", "float", "bool"),
            ("Tensor", "int", "float", "bool", "str", "Tensor[]", "int[]", "float[]"),
        ),
    ),
}
