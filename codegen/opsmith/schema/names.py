"""A schema's names in Python and in C++."""

import keyword
import re
from collections.abc import Iterable

from opsmith.schema.signature import Name

# Keywords, then the types and macros that generated code uses without a namespace.
_CPP_RESERVED = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char
    char8_t char16_t char32_t class co_await co_return co_yield compl concept const
    const_cast consteval constexpr constinit continue decltype default delete do double
    dynamic_cast else enum explicit export extern false float for friend goto if inline
    int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
    protected public register reinterpret_cast requires return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true
    try typedef typeid typename typeof union unsigned using virtual void volatile
    wchar_t while xor xor_eq
    int8_t int64_t size_t assert errno linux unix stdin stdout stderr offsetof alloca
    NULL EOF NAN INFINITY TRUE FALSE NDEBUG DOMAIN""".split()  # noqa: SIM905
)
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def is_identifier(word: str) -> bool:
    return _IDENTIFIER.fullmatch(word) is not None


def is_cpp_identifier(word: str) -> bool:
    return is_identifier(word) and word not in _CPP_RESERVED


def python_name(word: str) -> str:
    return f"{word}_" if keyword.iskeyword(word) or word == "__debug__" else word


def cpp_name(word: str) -> str:
    return f"{word}_" if word in _CPP_RESERVED else word


def cpp_function(name: Name) -> str:
    """`add_out` for `add.out`."""
    return cpp_name(name.local.replace(".", "_"))


class Namer:
    """Hands out names that differ from each other and from those already taken."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    def fresh(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self._taken:
            number += 1
            name = f"{wanted}_{number}"
        self._taken.add(name)
        return name
