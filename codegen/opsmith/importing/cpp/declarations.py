"""Declares a function again, so that it means the same in a header of its own."""

import re
from collections.abc import Mapping, Sequence

from opsmith.importing.cpp.functions import Function
from opsmith.importing.cpp.tokens import Tokens, closing, split, texts
from opsmith.importing.found import Declaration

_BUILT_IN = ("void", "bool", "char", "int", "long", "float", "double", "unsigned")
_IN_ATEN = (
    *("Tensor", "Scalar", "ScalarType", "Device", "DeviceIndex", "Layout", "SymInt"),
    *("MemoryFormat", "Generator", "ArrayRef", "IntArrayRef", "SymIntArrayRef", "List"),
    *("OptionalArrayRef", "OptionalIntArrayRef", "OptionalSymIntArrayRef"),
    *("TensorList", "optional", "string_view"),
)
_IN_STD = ("optional", "string", "string_view", "tuple", "vector", "array")
_IN_STABLE = (
    *("stable::Tensor", "stable::Device", "headeronly::ScalarType"),
    *("headeronly::IntHeaderOnlyArrayRef", "headeronly::HeaderOnlyArrayRef"),
)
_ATEN, _STABLE = "ATen/core/Tensor.h", "torch/csrc/stable/tensor.h"
# For each spelling of a type, one that needs only the header beside it.
_TYPES = {
    **{name: (name, "") for name in _BUILT_IN},
    **{f"{ns}int64_t": ("int64_t", "cstdint") for ns in ("", "std::")},
    **{f"std::{name}": (f"std::{name}", name) for name in _IN_STD},
    **{f"torch::{name}": (f"torch::{name}", _STABLE) for name in _IN_STABLE},
    **{
        f"{namespace}::{name}": (f"at::{name}", _ATEN)
        for namespace in ("at", "c10", "torch")
        for name in _IN_ATEN
    },
    "torch::Dtype": ("at::ScalarType", _ATEN),
}
_WORD = re.compile(r"(?:::)?\w+(?:::\w+)*|\S")
_NO_PART_OF_A_TYPE = ("extern", "TORCH_API", "C10_EXPORT", "__host__")


class Undeclarable(Exception):
    """The argument says why, as what follows the function's name."""


def declaration_of(
    function: Function, aliases: Mapping[str, Tokens], used_namespaces: Sequence[str]
) -> Declaration:
    """Its types are spelt without the aliases and `using` lines of its file."""
    *namespaces, name = function.name.split("::")
    searched = ["::".join(namespaces[:n]) for n in range(len(namespaces), 0, -1)]
    types = _Types(aliases, [*searched, "", *used_namespaces])
    returns = types.spell(function.returns)
    parameters = (split(each, "=")[0] for each in function.parameters if each)
    text = f"{returns} {name}({', '.join(map(types.spell, parameters))});"
    if namespaces:
        text = f"namespace {'::'.join(namespaces)} {{ {text} }}"
    return Declaration(text, frozenset(types.headers - {""}))


class _Types:
    def __init__(self, aliases: Mapping[str, Tokens], searched: Sequence[str]) -> None:
        self._aliases = aliases
        self._searched = searched
        self.headers: set[str] = set()

    def spell(self, tokens: Tokens, expanding: tuple[str, ...] = ()) -> str:
        """A type, without the name that may follow it."""
        text = re.sub(r"(?<!const) ::|::", "::", " ".join(_without_attributes(tokens)))
        words = _WORD.findall(text.replace(":: ", "::"))
        has_type = any(word != "const" for word in words[:-1])
        if has_type and words[-1].isidentifier():
            words = words if words[-1] in (*_BUILT_IN, "const") else words[:-1]
        spelt = " ".join(self._word(word, expanding) for word in words)
        return re.sub(r" (?=[<>,&])|(?<=<) ", "", spelt)

    def _word(self, word: str, expanding: tuple[str, ...]) -> str:
        if word in ("const", "&", "<", ">", ",") or word.isdigit():
            return word
        if word in self._aliases and word not in expanding:
            if meaning := self._aliases[word]:
                return self.spell(meaning, (*expanding, word))
        else:
            for namespace in self._searched:
                if known := _TYPES.get(f"{namespace}::{word}".lstrip(":")):
                    self.headers.add(known[1])
                    return known[0]
        raise Undeclarable(f"has `{word}` in its signature")


def _without_attributes(tokens: Tokens) -> list[str]:
    words, kept, index = texts(tokens), [], 0
    while index < len(words):
        if words[index : index + 2] == ["[", "["]:
            index = closing(tokens, index)
        elif words[index : index + 2] in (["__attribute__", "("], ["__declspec", "("]):
            index = closing(tokens, index + 1)
        elif words[index] not in _NO_PART_OF_A_TYPE:
            kept.append(words[index])
        index += 1
    return kept
