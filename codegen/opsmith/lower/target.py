"""What the output is for, as far as the settings say."""

import enum
from dataclasses import dataclass

from opsmith.lower.literals import cpp_string
from opsmith.model import Abi
from opsmith.schema import Name

_OLDEST_STABLE_TORCH = 2, 10


class Bindings(enum.StrEnum):
    PYBIND11 = "pybind11"
    NONE = "none"
    """The Python functions call `torch.ops`."""
    ONLY = "only"
    """Just those functions, for a library that is already built."""


@dataclass(frozen=True)
class Target:
    namespace: str
    package: str
    abi: Abi
    bindings: Bindings
    namespace_macro: str
    """Gives the name that `namespace` is registered under."""
    config_header: str
    """As it follows `#include`."""

    @property
    def definitions(self) -> list[tuple[str, str]]:
        """The macros that every source of the library is compiled with."""
        if self.abi is Abi.ATEN:
            return []
        major, minor = _OLDEST_STABLE_TORCH
        return [("TORCH_TARGET_VERSION", f"0x{major:02x}{minor:02x}000000000000")]

    @property
    def compiler_flags(self) -> list[str]:
        """For builds without CMake; opsmith.cmake says why each is needed."""
        threads = ["-fopenmp"] * (self.abi is Abi.ATEN)
        return ["-std=c++20", "-fvisibility=hidden", "-ffp-contract=off", *threads]

    @property
    def label(self) -> str:
        """What `_library.py` reads from the built file, as a C++ string."""
        torch = "TORCH_VERSION"
        if self.abi is Abi.STABLE:
            torch = cpp_string("{}.{}.0+".format(*_OLDEST_STABLE_TORCH))
        registered = f"C10_STRINGIZE({self.namespace_macro})"
        name = cpp_string(self.namespace)
        names = f'", " {name} " as " {registered if self.namespace_macro else name}'
        return f'"opsmith label: torch " {torch} {names} ";"'

    def operator_string(self, name: Name) -> str:
        """`namespace::name` as a C++ string."""
        if not self.namespace_macro or name.namespace != self.namespace:
            return cpp_string(f"{name.namespace}::{name.name}")
        return f"C10_STRINGIZE({self.namespace_macro}) {cpp_string(f'::{name.name}')}"
