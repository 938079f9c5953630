"""One pass over a source file, which keeps all that may matter to an operator."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from opsmith.importing.cpp.files import File, Files
from opsmith.importing.cpp.functions import Function
from opsmith.importing.cpp.preprocessor import Preprocessor
from opsmith.importing.cpp.scopes import Block, Statement, statements
from opsmith.importing.cpp.tokens import Tokens, qualified_name, string_value, texts


@dataclass(eq=False)
class Unit:
    """A source file with its headers."""

    file: File
    headers: list[File] = field(default_factory=list)
    in_blocks: list[Statement] = field(default_factory=list)
    elsewhere: list[Statement] = field(default_factory=list)
    """Those that hold a string, and do not use a block's variable."""
    functions: list[Function] = field(default_factory=list)
    constants: dict[str, Tokens] = field(default_factory=dict)
    """Of strings and tags. One that is given several values has no tokens."""
    local_constants: dict[Block, dict[str, Tokens]] = field(default_factory=dict)
    aliases: dict[str, Tokens] = field(default_factory=dict)
    """Of types. One that has several meanings has no tokens."""
    used_namespaces: list[str] = field(default_factory=list)
    guessed_macros: set[str] = field(default_factory=set)


def read_units(files: Files, flags: Mapping[str, str | None]) -> list[Unit]:
    units = []
    already_read: set[File] = set()
    for path in files.named:
        if (file := files.load(path)) in already_read:
            continue
        unit, preprocessor = Unit(file), Preprocessor(files, flags, already_read)
        for statement in statements(preprocessor.run(file)):
            _keep(statement, unit)
        unit.headers = [each for each in preprocessor.included if each.is_header]
        unit.guessed_macros = preprocessor.macros.guessed
        units.append(unit)
    return units


def _as_block(statement: Statement) -> Statement:
    """`RegisterOperators().op(...)`, which came before `TORCH_LIBRARY`, is like one."""
    tokens, name = statement.tokens, "RegisterOperators"
    words = texts(tokens)
    for index, token in enumerate(tokens):
        if token.text == name and words[index + 1 : index + 4] == ["(", ")", "."]:
            scope = replace(
                statement.scope, block=Block(name), holds_declarations=False
            )
            return replace(statement, tokens=[token, *tokens[index + 3 :]], scope=scope)
    return statement


def _keep(statement: Statement, unit: Unit) -> None:
    statement = _as_block(statement)
    tokens, scope = statement.tokens, statement.scope
    words = texts(tokens)
    if scope.block:
        unit.in_blocks.append(statement)
    is_seen_to = scope.block and scope.block.variable in words
    if not is_seen_to and any(token.is_string for token in tokens):
        unit.elsewhere.append(statement)
    if not scope.block and not scope.holds_declarations:
        return
    if words[:2] == ["using", "namespace"]:
        unit.used_namespaces.append(qualified_name(tokens[2:]))
    elif words[0:3:2] == ["using", "="]:
        remember(unit.aliases, words[1], tokens[3:])
    elif words[0] == "using":
        remember(unit.aliases, words[-1], tokens[1:])
    elif words[0] == "typedef":
        remember(unit.aliases, words[-1], tokens[1:-1])
    elif function := statement.function:
        unit.functions.append(function)
    elif scope.block:
        _keep_constant(tokens, unit.local_constants.setdefault(scope.block, {}))
    else:
        _keep_constant(tokens, unit.constants)


def _keep_constant(tokens: Tokens, constants: dict[str, Tokens]) -> None:
    words = texts(tokens)
    if words[0] in constants and words[1:2] in (["."], ["+"], ["["]):
        constants[words[0]] = ()  # As by `+=` or `push_back`.
        return
    start = next((i for i, word in enumerate(words) if word in ("=", "{", "(")), 0)
    names = [word for word in words[:start] if word.isidentifier()]
    if not names or (words[start] != "=" and "Tag" not in words[:start]):
        return
    value = tokens[start + (words[start] == "=") :]
    is_copy = qualified_name(value) in constants
    if is_copy or string_value(value) or "Tag" in words or names[-1] in constants:
        remember(
            constants, names[-1], constants[qualified_name(value)] if is_copy else value
        )


def remember(meanings: dict[str, Tokens], name: str, meaning: Tokens) -> None:
    """A second meaning leaves the name unknown."""
    is_same = texts(meanings.get(name, meaning)) == texts(meaning)
    meanings[name] = meaning if is_same else ()
