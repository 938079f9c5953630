"""What a library's YAML says: frozen, checked, and with its source positions."""

from opsmith.model.dispatch import DISPATCH_KEYS, DispatchKey, Kernel, Role
from opsmith.model.library import (
    Abi,
    Autograd,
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
    "Autograd",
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
