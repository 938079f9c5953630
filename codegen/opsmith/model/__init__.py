"""What a library's YAML says: frozen, checked, and with its source positions."""

from opsmith.model.dispatch import DISPATCH_KEYS, DispatchKey, Kernel, Role
from opsmith.model.library import (
    Derivation,
    Form,
    Library,
    Operator,
    Quantizer,
    Structure,
)

__all__ = [
    "DISPATCH_KEYS",
    "Derivation",
    "DispatchKey",
    "Form",
    "Kernel",
    "Library",
    "Operator",
    "Quantizer",
    "Role",
    "Structure",
]
