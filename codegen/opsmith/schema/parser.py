"""Parses a schema, accepting nothing that torch would refuse to register."""

from opsmith.diagnostics import OVER_LIMIT, Report, Rule, Severity, Text, did_you_mean
from opsmith.schema.defaults import HEXADECIMAL, BadDefault, Default, interpret
from opsmith.schema.signature import Argument, Name, Schema
from opsmith.schema.table import ROWS
from opsmith.schema.tokens import SCHEMA_SYNTAX, Tokens
from opsmith.schema.types import (
    CLASS_PREFIX,
    Alias,
    BaseType,
    ClassType,
    ListType,
    OptionalType,
    TupleType,
    Type,
)

UNKNOWN_TYPE = Rule(
    "unknown-type",
    """A schema names a type that opsmith does not know.

    Schemas have their own type names, which are neither C++'s nor quite Python's:
    `int` for `int64_t`, `float` for `double`, `T?` for an optional, `T[]` for a
    list. `Any`, `Future` and type variables are not supported.""",
    "- func: scale(Tensor self, double factor) -> Tensor",
)
BAD_DEFAULT = Rule(
    "bad-default",
    """A default does not fit its argument's type.

    torch's own parser accepts some of these, and then fails on the first call that
    relies on the default.""",
    "- func: scale(Tensor self, int times=1.5) -> Tensor",
)
UNFIT_DEFAULT = Rule(
    "unfit-default",
    """torch takes a default, but stores it as another type than the argument's.

    That is `None` without a `?`, and a name for a `Device?`. The operator is registered
    as written, and a `torch.ops` call that leaves the argument out fails if it reaches
    a C++ kernel.""",
    "- func: scale(Tensor self, Tensor bias=None) -> Tensor",
    Severity.WARNING,
)
HEXADECIMAL_DEFAULT = Rule(
    "hexadecimal-default",
    """An integer default is written in hexadecimal, which torch reads as 0.

    opsmith gives it the same meaning, so that every way to call the operator
    agrees.""",
    "- func: mask(Tensor self, int bits=0xFF) -> Tensor",
    Severity.WARNING,
)
BAD_ARGUMENT = Rule(
    "bad-argument",
    """The arguments of a schema cannot be bound or told apart.

    Names are unique, and a positional argument without a default does not follow one
    that has a default.""",
    "- func: scale(Tensor self, float factor=1.0, int times) -> Tensor",
)

_BASE_TYPES = {name: BaseType(name) for name in ROWS}
_OTHER_LANGUAGES = {
    "double": "float",
    "int64_t": "int",
    "long": "int",
    "string": "str",
    "dtype": "ScalarType",
    "IntArrayRef": "int[]",
    "TensorList": "Tensor[]",
    "DimnameList": "Dimname[]",
    "Optional": "T?",
    "List": "T[]",
    "None": "()",
    "void": "()",
}
_MAX_TYPE_DEPTH = 16
_MAX_LIST_SIZE = 1024
_MAX_ARGUMENTS = 1024
_FORM = "a schema reads `name(Type name, ...) -> Type`"
_CLASS_FORM = "a class reads `Name(Type field, ...)`"

_Annotated = tuple[Type, Alias | None, Alias | None]


def parse_schema(
    text: Text, report: Report, *, has_returns: bool = True
) -> Schema | None:
    """The schema, or None if mistakes in it were added to the report."""
    errors = report.error_count
    with report:
        schema = _Parser(text, report, has_returns).schema()
        if report.error_count == errors:
            return schema
    return None


def parse_name(text: Text) -> Name:
    """An operator's name on its own. Raises Mistake."""
    tokens = Tokens(text)
    name = _name(tokens)
    tokens.expect_end("write only `name` or `name.overload`")
    return name


def _name(tokens: Tokens) -> Name:
    namespace, name, overload = "", tokens.name("an operator's name", _FORM), ""
    if tokens.accept("::"):
        namespace, name = name, tokens.name("an operator's name", _FORM)
    if tokens.accept("."):
        overload = tokens.name("an overload's name", "it starts with a letter")
        if overload == "default" or overload.startswith("__"):
            raise SCHEMA_SYNTAX.mistake(
                tokens.span(tokens.index - 1),
                f"torch reserves the overload name `{overload}`",
                "choose another, or give none: that overload is `.default` in Python",
            )
    return Name(namespace, name, overload)


class _Parser:
    def __init__(self, text: Text, report: Report, has_returns: bool) -> None:
        self._tokens = Tokens(text)
        self._has_returns = has_returns
        self._report = report

    def schema(self) -> Schema:
        tokens, has_returns = self._tokens, self._has_returns
        name = _name(tokens)
        tokens.expect("(", _FORM if has_returns else _CLASS_FORM)
        arguments = self._arguments()
        returns: tuple[Argument, ...] = ()
        if has_returns:
            tokens.expect("->", "add `-> Tensor`, or `-> ()` if it returns nothing")
            returns = self._returns()
        help = "several returns go in parentheses" if has_returns else _CLASS_FORM
        tokens.expect_end(help)
        if max(len(arguments), len(returns)) > _MAX_ARGUMENTS:
            message = f"this has more than {_MAX_ARGUMENTS:,} arguments or returns"
            raise OVER_LIMIT.mistake(tokens.text.span, message, "use a list")
        self._check_order(arguments)
        return Schema(name, arguments, returns)

    def _arguments(self) -> tuple[Argument, ...]:
        tokens = self._tokens
        arguments: list[Argument] = []
        keyword_only = False
        while tokens.current != ")" or arguments or keyword_only:
            if not keyword_only and tokens.accept("*"):
                keyword_only = True
            else:
                arguments.append(self._argument(keyword_only))
            if not tokens.accept(","):
                break
        if not tokens.accept(")"):
            raise tokens.unexpected("`,` or `)`", "separate arguments with commas")
        return tuple(arguments)

    def _argument(self, keyword_only: bool) -> Argument:
        tokens = self._tokens
        first, errors = tokens.index, self._report.error_count
        type, alias, list_alias = self._outer_type()
        name = tokens.name("the argument's name", "an argument reads `Type name`")
        default = None
        if tokens.accept("="):
            type_is_known = self._report.error_count == errors
            default = self._default(type if type_is_known else None)
        extent = tokens.extent(first, tokens.index)
        return Argument(name, type, alias, list_alias, default, keyword_only, extent)

    def _returns(self) -> tuple[Argument, ...]:
        tokens = self._tokens
        # Either way Python gets `None`, and no C++ kernel can return that as a value.
        if tokens.accept("None") or tokens.accept("NoneType"):
            return ()
        if not tokens.accept("("):
            return (self._return(),)
        returns: list[Argument] = []
        if tokens.current != ")":
            returns.append(self._return())
            while tokens.accept(","):
                returns.append(self._return())
        tokens.expect(")", "separate returns with commas")
        return tuple(returns)

    def _return(self) -> Argument:
        tokens = self._tokens
        first = tokens.index
        type, alias, list_alias = self._outer_type()
        name = tokens.name("a name", _FORM) if tokens.at_name else ""
        extent = tokens.extent(first, tokens.index)
        return Argument(name, type, alias, list_alias, extent=extent)

    def _outer_type(self) -> _Annotated:
        """Only a whole argument's type may be a list of fixed size."""
        tokens = self._tokens
        type, alias, list_alias = self._type(0)
        if list_alias is None and tokens.accept("["):
            size = tokens.current
            is_small = size.isascii() and size.isdigit() and len(size) < 5
            if not is_small or not 0 < int(size) <= _MAX_LIST_SIZE:
                raise tokens.unexpected(
                    f"`]` or a size up to {_MAX_LIST_SIZE}",
                    "a list reads `int[]` or `int[2]`",
                )
            type = ListType(type, int(tokens.advance()))
            tokens.expect("]", "a list of fixed size reads `int[2]`")
            list_alias = self._alias()
            if tokens.accept("?"):
                type = OptionalType(type)
        return type, alias, list_alias

    def _type(self, depth: int) -> _Annotated:
        tokens = self._tokens
        self._check_depth(depth)
        is_tuple = tokens.current == "("
        type = self._tuple(depth) if is_tuple else self._named_type(depth)
        alias = None if is_tuple or depth else self._alias()
        list_alias, wrappers = None, 0
        while tokens.current in ("[", "?"):
            if not isinstance(type, OptionalType) and tokens.accept("?"):
                type = OptionalType(type)
            elif (tokens.current, tokens.following) == ("[", "]") and not list_alias:
                tokens.advance()
                tokens.advance()
                type, list_alias = ListType(type), None if depth else self._alias()
            else:
                break
            wrappers += 1
            self._check_depth(depth + wrappers)
        return type, alias, list_alias

    def _check_depth(self, depth: int) -> None:
        if depth > _MAX_TYPE_DEPTH:
            raise OVER_LIMIT.mistake(
                self._tokens.span(self._tokens.index),
                f"this type nests more than {_MAX_TYPE_DEPTH} deep",
                "use a flatter type",
            )

    def _tuple(self, depth: int) -> Type:
        tokens = self._tokens
        tokens.advance()
        elements = [self._type(depth + 1)[0]]
        while tokens.accept(","):
            elements.append(self._type(depth + 1)[0])
        tokens.expect(")", "a tuple reads `(int, int)`, without names or aliases")
        return TupleType(tuple(elements))

    def _with_arguments(self, name: str, depth: int) -> Type:
        tokens, parameters = self._tokens, ROWS[name].parameters
        help = f"it reads `{name}({', '.join(each[0] for each in parameters)})`"
        arguments: list[Type] = []
        for allowed in parameters:
            tokens.expect("," if arguments else "(", help)
            first, errors = tokens.index, self._report.error_count
            arguments.append(self._type(depth + 1)[0])
            if str(arguments[-1]) not in allowed and self._report.error_count == errors:
                message = f"a `{name}` cannot have `{arguments[-1]}` here"
                remedy = f"use one of {', '.join(f'`{each}`' for each in allowed)}"
                self._report.add(UNKNOWN_TYPE.at(tokens.span(first), message, remedy))
        tokens.expect(")", help)
        return BaseType(name, tuple(arguments))

    def _named_type(self, depth: int) -> Type:
        tokens = self._tokens
        if tokens.current in _BASE_TYPES and tokens.following != ".":
            name = tokens.advance()
            has_arguments = ROWS[name].parameters
            return (
                self._with_arguments(name, depth)
                if has_arguments
                else _BASE_TYPES[name]
            )
        if not tokens.at_name:
            raise tokens.unexpected("a type", "an argument reads `Type name`")
        first, path = tokens.index, tokens.advance()
        while tokens.current in (".", "::"):
            path += tokens.advance() + tokens.name("a name", "finish the type's name")
        parts = path.removeprefix(CLASS_PREFIX).split(".")
        if path.startswith(CLASS_PREFIX) and len(parts) == 2 and "::" not in path:
            return ClassType(*parts)
        word = parts[-1].rpartition("::")[2]
        if word in _OTHER_LANGUAGES:
            help = f"a schema spells it `{_OTHER_LANGUAGES[word]}`"
        elif "classes" in parts or "__torch__" in path:
            help = f"a class reads `{CLASS_PREFIX}namespace.Name`"
        else:
            help = did_you_mean(word, ROWS)
        found = UNKNOWN_TYPE.mistake(tokens.span(first), f"unknown type `{path}`", help)
        if tokens.current in ("(", "[", ",", ")") and tokens.following != "]":
            raise found  # Whatever follows would only be misread.
        self._report.add(found.diagnostic)
        return BaseType(path)

    def _alias(self) -> Alias | None:
        tokens = self._tokens
        if tokens.current not in ("!", "("):
            return None
        if tokens.advance() == "!":
            return Alias((), is_write=True)
        sets, is_write = self._alias_sets(), tokens.accept("!")
        sets_after = self._alias_sets() if tokens.accept("->") else ()
        tokens.expect(")", "an alias reads `Tensor(a)`, or `Tensor(a!)` if written to")
        return Alias(sets, is_write, sets_after)

    def _alias_sets(self) -> tuple[str, ...]:
        tokens = self._tokens
        sets: list[str] = []
        while not sets or tokens.accept("|"):
            is_wildcard = tokens.accept("*")
            help = "write `Tensor(a!)`, or `Tensor!` without a name"
            sets.append("*" if is_wildcard else tokens.name("an alias set", help))
        return tuple(sets)

    def _default(self, type: Type | None) -> Default:
        tokens = self._tokens
        first = tokens.index
        written: str | list[str]
        if tokens.accept("["):
            written = [] if tokens.current == "]" else [self._literal()]
            while written and tokens.accept(","):
                written.append(self._literal())
            tokens.expect("]", "a list reads `[1, 2]`")
        else:
            written = self._literal()
        try:
            default = interpret(type, written) if type else Default("None", None)
        except BadDefault as remedy:
            message = f"this is not a default for `{type}`"
            self._report.add(BAD_DEFAULT.at(tokens.span(first), message, str(remedy)))
            return Default("None", None)
        if not default.fits:
            # Nothing but C++ makes an object of a class.
            rule = UNFIT_DEFAULT if self._has_returns else BAD_DEFAULT
            message = f"C++ cannot read this default as `{type}`"
            is_none = default.value is None
            help = f"make the type optional: `{type}?`" if is_none else "remove the `?`"
            self._report.add(rule.at(tokens.span(first), message, help))
        for literal in [written] if isinstance(written, str) else written:
            if HEXADECIMAL.fullmatch(literal):
                message = f"torch reads `{literal}` as 0"
                help = f"write it in decimal: `{int(literal, 16)}`"
                self._report.add(
                    HEXADECIMAL_DEFAULT.at(tokens.span(first), message, help)
                )
        return default

    def _literal(self) -> str:
        tokens = self._tokens
        sign = "-" if tokens.accept("-") else ""
        word = tokens.current
        is_string = len(word) > 1 and word[0] in "'\""
        if not is_string and not (word[-1:].isalnum() or word[:1].isdigit()):
            raise tokens.unexpected("a default", "write a number, a string or `None`")
        return sign + tokens.advance()

    def _check_order(self, arguments: tuple[Argument, ...]) -> None:
        seen: set[str] = set()
        has_default = False
        for argument in arguments:
            if argument.name in seen:
                self._refuse(argument, "is the name of two arguments", "rename one")
            elif has_default and not argument.default and not argument.keyword_only:
                self._refuse(
                    argument,
                    "has no default, but follows an argument that has one",
                    "give it a default, move it forward, or put `*,` before it",
                )
            seen.add(argument.name)
            has_default |= argument.default is not None

    def _refuse(self, argument: Argument, problem: str, help: str) -> None:
        span = argument.span_in(self._tokens.text)
        self._report.add(BAD_ARGUMENT.at(span, f"`{argument.name}` {problem}", help))
