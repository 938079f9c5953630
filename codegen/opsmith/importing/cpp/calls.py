"""Reads the arguments of `m.def` and `m.impl`, in each spelling that torch allows."""

from collections.abc import Mapping
from dataclasses import dataclass

from opsmith.importing.cpp.tokens import (
    Tokens,
    as_call,
    closing,
    qualified_name,
    spell,
    split,
    string_value,
    texts,
)
from opsmith.model import DISPATCH_KEYS

FOR_ALL_KEYS = "CompositeImplicitAutograd"
_TEXT_WRAPPERS = ("TORCH_SELECTIVE_SCHEMA", "TORCH_SELECTIVE_NAME", "schema", "string")

Constants = Mapping[str, Tokens]


class Unreadable(Exception):
    """The argument says what could not be read."""


@dataclass(frozen=True)
class Kernel:
    key: str
    function: Tokens


def text_of(tokens: Tokens, constants: Constants) -> str:
    """A schema or an operator's name."""
    if texts(tokens[-4:]) == [".", "c_str", "(", ")"]:
        tokens = tokens[:-4]
    name, arguments = as_call(tokens)
    if name.rpartition("::")[2] in _TEXT_WRAPPERS and arguments:
        return text_of(arguments[0], constants)
    value = string_value(constants.get(spell(tokens), tokens))
    if value is None:
        raise Unreadable(f"`{_brief(tokens)}` is not a constant string")
    return value


def is_tags(tokens: Tokens, constants: Constants) -> bool:
    """Whether an argument of `m.def` is its tags, and not its kernel."""
    words = texts(tokens)
    if "[" in words:  # A lambda, whose body may name anything.
        return False
    return spell(tokens) in constants or "Tag" in words or words[:1] == ["{"]


def tags_of(tokens: Tokens, constants: Constants) -> tuple[str, ...]:
    words, name = texts(tokens), qualified_name(tokens).rpartition("::")[2]
    if words[-3:-1] == ["Tag", "::"] and name:
        return (name,)
    if constants.get(name):
        return tags_of(constants[name], {**constants, name: ()})
    if words[-1:] == ["}"] and "{" in words:
        items = split(tokens[words.index("{") + 1 : -1])
    elif words[:1] == ["("] and words[-1] == ")":
        items = [tokens[1:-1]]
    else:
        raise Unreadable(f"`{_brief(tokens)}` is not a tag")
    return tuple(tag for item in items if item for tag in tags_of(item, constants))


def key_of(written: str) -> str:
    """From `CUDA`, `c10::DispatchKey::CUDA` or `torch::kCUDA`."""
    word = written.rpartition("::")[2].strip()
    key = FOR_ALL_KEYS if word in ("", "CatchAll") else word.removeprefix("k")
    if key not in DISPATCH_KEYS:
        raise Unreadable(f"`{written}` is not a dispatch key that opsmith knows")
    return key


def kernel_of(arguments: list[Tokens], key: str) -> Kernel:
    """From what follows the operator's name. `key` is the block's."""
    match arguments:
        case [function]:
            name, inner = as_call(function)
            if name.rpartition("::")[2] == "dispatch":
                return kernel_of(inner, key)
            return Kernel(key_of(key), function)
        case [own_key, function]:
            return kernel_of([function], spell(own_key))
    raise Unreadable("its arguments are none that torch takes")


def function_of(tokens: Tokens, *, is_boxed: bool) -> str:
    """The name of a kernel, as it is written."""
    words = texts(tokens)
    name, inner = as_call(tokens)
    if words[:1] == ["&"]:
        return function_of(tokens[1:], is_boxed=is_boxed)
    if name in ("TORCH_FN", "TORCH_BOX") and len(inner) == 1:
        return function_of(inner[0], is_boxed=False)
    if words[:2] == ["static_cast", "<"]:
        raise Unreadable("its kernel is picked from overloads by a cast")
    if words[:1] == ["("] and closing(tokens, 0) == len(tokens) - 1:
        return function_of(tokens[1:-1], is_boxed=is_boxed)
    if words[:1] == ["["] or words[:2] == ["+", "["]:
        raise Unreadable("its kernel is a lambda")
    if "makeFromBoxedFunction" in words or "makeFallthrough" in words:
        raise Unreadable("its kernel is boxed by hand")
    end = words.index("<") if "<" in words and words[-1] == ">" else len(words)
    if not (function := qualified_name(tokens[:end])):
        raise Unreadable(f"its kernel `{_brief(tokens)}` is not a function's name")
    if is_boxed:
        raise Unreadable(f"its kernel `{function}` is boxed by hand")
    return function + spell(tokens[end:])


def _brief(tokens: Tokens) -> str:
    text = spell(tokens)
    return text if len(text) <= 60 else f"{text[:57]}..."
