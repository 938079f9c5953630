"""Values and prose as C++ and Python source. Text from the YAML stays text."""

import math
import textwrap

from opsmith.diagnostics.formats import printable
from opsmith.schema import Constant, Value

_CPP_CONSTANTS = {
    "uint8": "at::kByte",
    "int8": "at::kChar",
    "int16": "at::kShort",
    "int32": "at::kInt",
    "int64": "at::kLong",
    "uint16": "at::kUInt16",
    "uint32": "at::kUInt32",
    "uint64": "at::kUInt64",
    "float16": "at::kHalf",
    "bfloat16": "at::kBFloat16",
    "float32": "at::kFloat",
    "float64": "at::kDouble",
    "float8_e5m2": "at::kFloat8_e5m2",
    "float8_e4m3fn": "at::kFloat8_e4m3fn",
    "float8_e5m2fnuz": "at::kFloat8_e5m2fnuz",
    "float8_e4m3fnuz": "at::kFloat8_e4m3fnuz",
    "complex32": "at::kComplexHalf",
    "complex64": "at::kComplexFloat",
    "complex128": "at::kComplexDouble",
    "bool": "at::kBool",
    "qint8": "at::kQInt8",
    "quint8": "at::kQUInt8",
    "qint32": "at::kQInt32",
    "quint4x2": "at::kQUInt4x2",
    "quint2x4": "at::kQUInt2x4",
    "contiguous_format": "at::MemoryFormat::Contiguous",
    "preserve_format": "at::MemoryFormat::Preserve",
    "channels_last": "at::MemoryFormat::ChannelsLast",
    "channels_last_3d": "at::MemoryFormat::ChannelsLast3d",
    "strided": "at::kStrided",
    "sparse_coo": "at::kSparse",
    "sparse_csr": "at::kSparseCsr",
}
_CPP_ESCAPES = {ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n"}


def cpp_string(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        spelt = "".join(
            _CPP_ESCAPES.get(byte)
            or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")
            for byte in text.encode(errors="backslashreplace")
        )
    else:
        spelt = text.translate(_CPP_ESCAPES)
    return '"' + spelt.replace("??", "?\\?") + '"'


def cpp_literal(value: Value) -> str:
    match value:
        case None:
            return "std::nullopt"
        case bool():
            return str(value).lower()
        case int():
            return "INT64_MIN" if value == -(2**63) else str(value)
        case float():
            return (
                repr(value)
                if math.isfinite(value)
                else repr(value).replace("inf", "HUGE_VAL")
            )
        case str():
            return cpp_string(value)
        case Constant(name):
            return _CPP_CONSTANTS[name]
    return "{" + ", ".join(map(cpp_literal, value)) + "}"


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _wrapped(text: str, width: int) -> list[str]:
    """Breaks the long lines, and leaves the rest as they were written."""
    return [
        part
        for line in printable_lines(text.expandtabs()).split("\n")
        for part in (
            [line.rstrip()]
            if len(line) <= width
            else textwrap.wrap(
                line, width, break_long_words=False, break_on_hyphens=False
            )
        )
    ]


def cpp_comment(text: str) -> list[str]:
    """Lines to put after `//`. A final backslash would swallow the line after."""
    lines = _wrapped(text, 96) if text else []
    return [line + " ." * line.endswith(("\\", "??/")) for line in lines]


def python_string(text: str) -> str:
    """With the quotes that black prefers."""
    quote = "'" if text.count('"') > text.count("'") else '"'
    body = printable(text.replace("\\", "\\\\").replace("\n", "\\n"))
    return quote + body.replace(quote, "\\" + quote) + quote


def python_literal(value: Value) -> str:
    match value:
        case str():
            return python_string(value)
        case float():
            return repr(value).replace("e+", "e")
        case tuple():
            return f"({', '.join(map(python_literal, value))}{',' * (len(value) == 1)})"
    return str(value)


def docstring(text: str, indent: int) -> list[str]:
    """The lines of a docstring, quotes included, as black leaves them."""
    escaped = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    lines = _wrapped(escaped.strip(), 88 - indent - 6)
    lines[1:] = textwrap.dedent("\n".join(lines[1:])).splitlines()
    lines[0] = '"""' + " " * lines[0].startswith('"') + lines[0]
    if len(lines) == 1:
        return [lines[0] + " " * lines[0].endswith('"') + '"""']
    return [*lines, '"""']
