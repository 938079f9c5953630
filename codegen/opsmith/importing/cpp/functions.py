"""The functions that the sources declare, and the schema that torch infers for one."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from opsmith.importing.cpp.tokens import Token, Tokens, closing, split, texts

_NOT_A_FUNCTION = {"=", "using", "typedef", "class", "struct", "enum", "operator"}
_SCHEMA_TYPES = {
    **{n: n for n in ("Tensor", "Scalar", "ScalarType", "Device", "SymInt", "bool")},
    "int64_t": "int",
    "double": "float",
    "string": "str",
    "string_view": "str",
    "IntArrayRef": "int[]",
    "SymIntArrayRef": "SymInt[]",
    "TensorList": "Tensor[]",
}
_SUFFIXES = {"optional": "?", "vector": "[]", "ArrayRef": "[]", "List": "[]"}


@dataclass(frozen=True)
class Function:
    name: str
    """With its namespaces."""
    token: Token
    returns: Tokens
    parameters: list[Tokens]
    is_private: bool
    """Static, or in a namespace without a name."""
    is_ordinary: bool = True
    """No template, not `extern "C"`, and not a member of something declared apart."""


def declared_function(
    tokens: Tokens, namespaces: tuple[str, ...], is_private: bool, is_c: bool
) -> Function | None:
    """What a statement outside any function or class declares, if it is a function."""
    if is_template := texts(tokens[:2]) == ["template", "<"]:
        tokens = tokens[closing(tokens, 1) + 1 :]
    words, index = texts(tokens), 0
    while index < len(words) and words[index] not in _NOT_A_FUNCTION:
        if words[index] != "(":
            index += 1
            continue
        end, start = closing(tokens, index), index - 1
        while start > 1 and words[start - 1] == "::":
            start -= 2
        name = words[index - 1]
        is_attribute = name.isupper() or name.startswith("__") or name == "decltype"
        is_last = end == len(words) - 1 and words[start - 1] != ")"
        if start > 0 and name.isidentifier() and (is_last or not is_attribute):
            return Function(
                "::".join((*namespaces, "".join(words[start:index]))),
                tokens[index - 1],
                tokens[:start],
                split(tokens[index + 1 : end], brackets="([{<"),
                is_private or "static" in words[:start],
                not (is_template or is_c or '"C"' in words or start < index - 1),
            )
        index = end
    return None


def lambda_function(tokens: Tokens) -> Function | None:
    """None if it is no lambda, or only the compiler can tell what it returns."""
    tokens = tokens[1:] if texts(tokens[:1]) == ["+"] else tokens
    words = texts(tokens)
    if words[:1] != ["["] or "{" not in words:
        return None
    start, body = closing(tokens, 0) + 1, words.index("{")
    end = closing(tokens, start) if words[start : start + 1] == ["("] else start
    if "->" in words[end:body]:
        returns = tokens[words.index("->", end) + 1 : body]
    elif any(a == "return" and b != ";" for a, b in pairwise(words)):
        return None
    else:
        returns = [tokens[0]._replace(text="void")]
    parameters = split(tokens[start + 1 : end], brackets="([{<")
    return Function("", tokens[0], returns, parameters, is_private=True)


def inferred_signature(function: Function, aliases: Mapping[str, Tokens]) -> str | None:
    """`(Tensor _0) -> Tensor _0`; None if a type is not known."""

    def resolved(tokens: Tokens) -> Tokens:
        return [each for t in tokens for each in aliases.get(t.text) or [t]]

    parameters = [resolved(p) for p in function.parameters if texts(p) != ["void"]]
    returns = resolved(function.returns)
    name, inner = _template(returns)
    results = {"void": [], "tuple": inner}.get(name, [returns])
    lists = []
    for declarations in (parameters, results):
        types = [_schema_type(declaration) for declaration in declarations]
        if not all(types):
            return None
        lists.append(", ".join(f"{type} _{n}" for n, type in enumerate(types)))
    return "({}) -> ({})".format(*lists)


def _template(tokens: Tokens) -> tuple[str, list[Tokens]]:
    """The first type that is known by name, and its template arguments."""
    words = texts(tokens)
    known = {*_SCHEMA_TYPES, *_SUFFIXES, "void", "tuple"}
    for index, word in enumerate(words):
        if word == "<" or "*" in words:
            break
        if word in known and words[index + 1 : index + 2] == ["<"]:
            inside = tokens[index + 2 : closing(tokens, index + 1)]
            return word, split(inside, brackets="<")
        if word in known:
            return word, []
    return "", []


def _schema_type(tokens: Tokens) -> str:
    name, inner = _template(tokens)
    if name in _SUFFIXES and inner:
        element = _schema_type(inner[0])
        return element and element + _SUFFIXES[name]
    return _SCHEMA_TYPES.get(name, "")
