"""Default values: what torch takes each spelling to mean."""

import math
import re
from dataclasses import dataclass, field

from opsmith.schema.table import ROWS, Literals, Row
from opsmith.schema.types import BaseType, ListType, Type, required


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
    fits: bool = field(default=True, compare=False)
    """Whether what torch stores for it is of the argument's type."""


class BadDefault(Exception):
    """The argument is the remedy."""


_REMEDIES = {
    Literals.INTEGER: "write a decimal integer that fits 64 bits",
    Literals.REAL: "write a finite number",
    ROWS["Scalar"].literals: "write a finite number, `True` or `False`",
    Literals.TRUTH: "write `True` or `False`",
    Literals.TEXT: "write a string in quotes",
    Literals.DEVICE: 'write a device in quotes, such as "cpu"',
}
_IN_LISTS = (Literals.INTEGER, Literals.REAL, Literals.TRUTH)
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
    inner = required(type)
    is_optional = inner is not type
    row = _row(type.element if isinstance(type, ListType) else type)
    if row and not row.takes_default:
        raise BadDefault(f"torch allows one only if the type is optional: `{type}?`")
    if written == "None":
        # Without a `?`, torch expects a list or a device's name.
        if not is_optional and (not _row(type) or _literals(type) is Literals.DEVICE):
            raise BadDefault(f"make the type optional: `{type}?`")
        return Default("None", None, fits=is_optional)
    if isinstance(inner, BaseType) and isinstance(written, str):
        text = _respelt(inner, written, is_optional)
        # Under a `?`, torch goes by the spelling alone.
        if str(type) == "float?" and not _looks_real(text):
            raise BadDefault("write a number with a decimal point, such as `1.0`")
        return Default(text, _scalar(inner, text), fits=str(type) != "Device?")
    if not isinstance(inner, ListType) or _literals(inner.element) not in _IN_LISTS:
        raise BadDefault(_remedy(inner))
    if is_optional:
        raise BadDefault("default to `None`, or remove the `?`")
    if isinstance(written, str):
        if inner.size is None:
            raise BadDefault(f"write a list: `[{written}]`")
        text, items = written, [written] * inner.size
    else:
        text, items = f"[{', '.join(written)}]", written
    if _literals(inner.element) is Literals.TRUTH:
        if inner.size not in (None, len(items)) or {*items} - {"True", "False"}:
            raise BadDefault("write `True` or `False` for each item")
        return Default(text, tuple(item == "True" for item in items))
    return Default(text, tuple(_number(inner.element, item) for item in items))


def _respelt(type: Type, text: str, is_optional: bool) -> str:
    """torch would store these as another type, which a C++ kernel could not read."""
    literals = _literals(type)
    if literals is Literals.TRUTH:
        return {"0": "False", "1": "True"}.get(text, text)
    if literals in (Literals.INTEGER, Literals.REAL):
        text = {"False": "0", "True": "1"}.get(text, text)
    needs_point = literals is Literals.REAL and is_optional and _INTEGER.fullmatch(text)
    return f"{text}.0" if needs_point else text


def _row(type: Type) -> Row | None:
    return ROWS[type.name] if isinstance(type, BaseType) else None


def _literals(type: Type) -> Literals:
    return row.literals if (row := _row(type)) else Literals.NONE


def _scalar(type: BaseType, text: str) -> Value:
    row = ROWS[type.name]
    if Literals.TRUTH in row.literals and text in ("True", "False"):
        return text == "True"
    if row.literals in (Literals.TEXT, Literals.DEVICE) and text[0] in "'\"":
        value = _ESCAPE.sub(_unescape, text[1:-1])
        if row.literals is Literals.TEXT or _DEVICE.fullmatch(value):
            return value
    if row.constants:
        number = int(text) if _INTEGER.fullmatch(text) else row.words.get(text, -1)
        if 0 <= number < len(row.constants):
            return Constant(row.constants[number])
    return row.words[text] if text in row.words else _number(type, text)


def _number(type: Type, text: str) -> int | float:
    literals = _literals(type)
    if literals is Literals.INTEGER and HEXADECIMAL.fullmatch(text):
        return 0  # torch stops reading at the x.
    is_integer = Literals.INTEGER in literals and _INTEGER.fullmatch(text)
    if is_integer and -(2**63) <= int(text) < 2**63:
        return int(text)
    is_either = Literals.INTEGER in literals
    is_float = Literals.REAL in literals and (_looks_real(text) or not is_either)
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


def _remedy(type: Type) -> str:
    if (row := _row(type)) and row.constants:
        words = ", ".join(f"`{word}`" for word in list(row.words)[:8])
        return f"write a name that torch's parser knows ({words}), or the number"
    only_none = f"this type can only default to None: write `{type}?` and `=None`"
    return _REMEDIES.get(_literals(type), only_none)
