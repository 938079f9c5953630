"""A quantized graph as plain data. Files hold it, as JSON."""

import json
import math
import operator
from dataclasses import asdict, dataclass, field
from typing import Any

import torch

from .packing import Packing
from .signature import Signature

VERSION = 1

_ARITHMETIC = (
    "getitem add sub mul truediv floordiv mod pow neg pos abs lshift rshift "
    "eq ne lt le gt ge and_ or_ xor not_"
)
_OF_SIZES = "sym_int sym_float sym_max sym_min sym_not sym_ite sym_sum"
# What a graph calls besides operators.
FUNCTIONS: dict[str, Any] = {
    **{name: getattr(operator, name) for name in _ARITHMETIC.split()},
    **{name: getattr(torch, name) for name in _OF_SIZES.split()},
    **{name: getattr(math, name) for name in ("floor", "ceil", "trunc")},
    "round": round,
    "_sym_sqrt": torch.sym_sqrt,
}


@dataclass(frozen=True)
class Name:
    """The input tensors are numbered first, and then the steps' results."""

    number: int


@dataclass(frozen=True)
class Held:
    """One of the module's tensors."""

    name: str


@dataclass(frozen=True)
class Expression:
    # One of `FUNCTIONS`, `qops.<function>`, `<namespace>.<operator>.<overload>`, or
    # `require`, which refuses the input unless its argument holds.
    target: str
    args: list[Any]
    kwargs: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, target: Any, /, *args: Any, **kwargs: Any) -> "Expression":
        if hasattr(target, "overloadpacket"):
            return cls(str(target), list(args), kwargs)
        if (name := getattr(target, "__name__", "")) not in FUNCTIONS:
            raise ValueError(f"the graph calls {target}, which is not an operator")
        return cls(name, list(args), kwargs)


@dataclass
class Program:
    signature: Signature
    # As `trees.encode` gives them.
    input_tree: Any
    output_tree: Any
    steps: list[Expression]
    outputs: list[Any]
    # The module's tensors, each with its packing or None.
    tensors: dict[str, Packing | None]
    # The shapes of the float model's parameters, if they are known.
    architecture: dict[str, list[int]] | None
    # The name, type, mode and reason of each operator.
    operators: list[list[str]]

    def to_json(self) -> str:
        fields = vars(self) | {"version": VERSION, "signature": asdict(self.signature)}
        return json.dumps(fields, default=_encode, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Program":
        fields = json.loads(text, object_hook=_decode)
        if (version := fields.pop("version")) != VERSION:
            raise ValueError(
                f"its graph has version {version}, but this release of qops reads "
                f"{VERSION}"
            )
        return cls(**fields | {"signature": Signature(**fields["signature"])})


_RECORDS: dict[str, Any] = {c.__name__: c for c in (Name, Held, Expression, Packing)}
TORCH_CONSTANTS = torch.dtype, torch.layout, torch.memory_format


def _encode(value: Any) -> dict[str, Any]:
    if type(value) in _RECORDS.values():
        return {"$": type(value).__name__, **vars(value)}
    if isinstance(value, TORCH_CONSTANTS):
        return {"$": "torch", "name": str(value).removeprefix("torch.")}
    if isinstance(value, torch.device):
        return {"$": "device", "name": str(value)}
    if isinstance(value, complex):
        return {"$": "complex", "real": value.real, "imag": value.imag}
    raise ValueError(f"an operator has the argument {value!r}, which cannot be stored")


def _decode(fields: dict[str, Any]) -> Any:
    if (kind := fields.pop("$", None)) is None:
        return fields
    if kind == "torch":
        return getattr(torch, fields["name"])
    if kind == "device":
        return torch.device(fields["name"])
    return complex(**fields) if kind == "complex" else _RECORDS[kind](**fields)
