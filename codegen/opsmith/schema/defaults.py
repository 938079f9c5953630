"""Default values: what torch takes each spelling to mean."""

import math
import re
from dataclasses import dataclass, field

from opsmith.schema.types import BaseType, ListType, OptionalType, Type, required


@dataclass(frozen=True, slots=True)
class Constant:
    """A dtype, layout or memory format, by its name in the `torch` module."""

    name: str

    def __str__(self) -> str:
        return f"torch.{self.name}"


Value = bool | int | float | str | Constant | tuple[int | float, ...] | None


@dataclass(frozen=True, slots=True)
class Default:
    """Defaults are equal when they mean the same, however they are spelt."""

    text: str = field(compare=False)
    value: Value


class BadDefault(Exception):
    """The argument is the remedy."""


# Each in the order of its C++ enumeration, since a schema may give the number.
DTYPES = (
    *("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"),
    *("complex32", "complex64", "complex128", "bool", "qint8", "quint8", "qint32"),
    "bfloat16",
)
MEMORY_FORMATS = (
    "contiguous_format",
    "preserve_format",
    "channels_last",
    "channels_last_3d",
)
LAYOUTS = ("strided", "sparse_coo", "sparse_csr")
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

_ENUMERATIONS = {
    "ScalarType": DTYPES,
    "MemoryFormat": MEMORY_FORMATS,
    "Layout": LAYOUTS,
}
# The only words that torch's parser knows, with the numbers that it gives them.
_WORDS = {
    "ScalarType": {
        **{name: number for number, name in enumerate(DTYPES)},
        **{word: DTYPES.index(name) for word, name in DTYPE_SYNONYMS.items()},
        "complex": DTYPES.index("complex64"),
    },
    "MemoryFormat": {"contiguous_format": 0},
    "Layout": {"strided": 0},
    "int": {"Mean": 1},
}
_INTEGERS = ("int", "SymInt", "DeviceIndex")
_FLOATS = ("float",)
_INTEGER = re.compile(r"-?[0-9]{1,19}")
_REAL = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
HEXADECIMAL = re.compile(r"-?0[xX][0-9A-Fa-df]+")
_ESCAPE = re.compile(r"\\([0-7]{3}|.)", re.DOTALL)
_ESCAPED = dict(zip("\\'\"abfnvt", "\\'\"\a\b\f\n\v\t", strict=True))
_DEVICE = re.compile(
    r"(cpu|cuda|hip|xla|mps|ipu|xpu|hpu|ve|lazy|mtia|maia|vulkan|meta|privateuseone)"
    r"(:(0|[1-9][0-9]?))?"
)


def interpret(type: Type, written: str | list[str]) -> Default:
    """The default of `type` spelt as one literal, or as a list of them."""
    text = written if isinstance(written, str) else f"[{', '.join(written)}]"
    if text == "None":
        if not isinstance(type, OptionalType):
            raise BadDefault(f"make the type optional: `{type}?`")
        return Default(text, None)
    inner = required(type)
    # Under a `?`, torch goes by the spelling alone, and reads these as something else.
    if inner is not type and (isinstance(inner, ListType) or str(inner) == "Device"):
        raise BadDefault("default to `None`, or remove the `?`")
    if str(type) == "float?" and not _looks_real(text):
        raise BadDefault("write a number with a decimal point, such as `1.0`")
    if isinstance(inner, BaseType) and isinstance(written, str):
        return Default(text, _scalar(inner.name, written))
    if not isinstance(inner, ListType) or str(inner.element) not in _INTEGERS + _FLOATS:
        raise BadDefault(_remedy(str(inner)))
    if isinstance(written, str):
        if inner.size is None:
            raise BadDefault(f"write a list: `[{written}]`")
        written = [written] * inner.size
    return Default(text, tuple(_number(str(inner.element), item) for item in written))


def _scalar(type: str, text: str) -> Value:
    if type in ("bool", "SymBool", "Scalar") and text in ("True", "False"):
        return text == "True"
    if type in ("str", "Device") and text[0] in "'\"":
        value = _ESCAPE.sub(_unescape, text[1:-1])
        if type == "str" or _DEVICE.fullmatch(value):
            return value
    if type in _ENUMERATIONS:
        number = int(text) if _INTEGER.fullmatch(text) else _WORDS[type].get(text, -1)
        if 0 <= number < len(_ENUMERATIONS[type]):
            return Constant(_ENUMERATIONS[type][number])
    if type == "int" and text in _WORDS[type]:
        return _WORDS[type][text]
    return _number(type, text)


def _number(type: str, text: str) -> int | float:
    if type in _INTEGERS and HEXADECIMAL.fullmatch(text):
        return 0  # torch stops reading at the x.
    is_integer = type in (*_INTEGERS, "Scalar") and _INTEGER.fullmatch(text)
    if is_integer and -(2**63) <= int(text) < 2**63:
        return int(text)
    is_float = type in _FLOATS or (type == "Scalar" and _looks_real(text))
    if is_float and _REAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    raise BadDefault(_remedy(type))


def _looks_real(text: str) -> bool:
    """How torch tells a float from an int where the type does not say."""
    return "." in text or "e" in text


def _unescape(escape: re.Match[str]) -> str:
    if len(escape[1]) == 3 and 0 < int(escape[1], 8) < 128:
        return chr(int(escape[1], 8))
    if escape[1] not in _ESCAPED:
        raise BadDefault(f"torch does not read the escape `{escape[0]}`")
    return _ESCAPED[escape[1]]


def _remedy(type: str) -> str:
    if type in _ENUMERATIONS:
        words = ", ".join(f"`{word}`" for word in list(_WORDS[type])[:8])
        return f"write a name that torch's parser knows ({words}), or the number"
    for names, remedy in (
        (_INTEGERS, "write a decimal integer that fits 64 bits"),
        (_FLOATS, "write a finite number"),
        (("Scalar",), "write a finite number, `True` or `False`"),
        (("bool", "SymBool"), "write `True` or `False`"),
        (("str",), "write a string in quotes"),
        (("Device",), 'write a device in quotes, such as "cpu"'),
    ):
        if type in names:
            return remedy
    return f"this type can only default to None: write `{type}?` and `=None`"
