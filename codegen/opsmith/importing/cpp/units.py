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
    aliases: dict[str, Tokens] = field(default_factory=dict)
    """Of types."""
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
        unit.aliases[words[1]] = tokens[3:]
    elif words[0] == "typedef":
        unit.aliases[words[-1]] = tokens[1:-1]
    elif function := statement.function:
        unit.functions.append(function)
    elif "=" in words[1:]:
        equals = words.index("=")
        names = [word for word in words[:equals] if word.isidentifier()]
        value = tokens[equals + 1 :]
        if names and (string_value(value) or "Tag" in words):
            # `+=`, or a second value, leaves it unknown.
            is_new = names[-1] not in unit.constants
            unit.constants[names[-1]] = value if is_new else ()
