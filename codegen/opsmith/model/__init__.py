"""What a library's YAML says: frozen, checked, and with its source positions."""

from opsmith.model.dispatch import DISPATCH_KEYS, DispatchKey, Kernel, Role
from opsmith.model.library import (
    Abi,
    Derivation,
    Form,
    Library,
    Operator,
    Quantizer,
    ScriptClass,
    Structure,
)

__all__ = [
    "DISPATCH_KEYS",
    "Abi",
    "Derivation",
    "DispatchKey",
    "Form",
    "Kernel",
    "Library",
    "Operator",
    "Quantizer",
    "Role",
    "ScriptClass",
    "Structure",
]
