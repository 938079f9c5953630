"""What the readers of every kind of source find."""

from dataclasses import dataclass, field

from opsmith.diagnostics import Severity, Span
from opsmith.importing.conditions import ALWAYS, Condition

LEAVE_IT = "leave it in the C++, where it works beside generated code"

Place = Span | str
"""In a file, or else the name of a live namespace."""


def line_of(place: Place) -> str:
    return place if isinstance(place, str) else f"{place.source.name}:{place.line}"


@dataclass(frozen=True)
class Definition:
    """A schema, as `m.def` gives one."""

    namespace: str
    schema: str
    place: Place
    when: Condition = ALWAYS
    tags: tuple[str, ...] = ()
    variants: str = ""
    is_declared: bool = True
    """Whether the library declares its kernels itself."""
    live_keys: tuple[str, ...] = ()
    """The dispatch keys at which a running torch has kernels for it."""


@dataclass(frozen=True)
class Declaration:
    """One line of C++, and the headers that its types are from."""

    text: str
    headers: frozenset[str]


@dataclass(frozen=True)
class Implementation:
    """A kernel, as `m.impl` gives one."""

    namespace: str
    operator: str
    key: str
    function: str
    """Empty if the kernel stays registered by hand."""
    place: Place
    when: Condition = ALWAYS
    header: str = ""
    declaration: Declaration | None = None
    """What `header` has yet to be given."""


@dataclass(frozen=True)
class Problem:
    """An error is something that the YAML lacks; a warning, something to look over."""

    place: Place
    message: str
    help: str
    namespace: str = ""
    operator: str = ""
    """`name.overload`, if it is known which operator this is about."""
    severity: Severity = Severity.ERROR


@dataclass
class Found:
    definitions: list[Definition] = field(default_factory=list)
    implementations: list[Implementation] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What the library as a whole needs, for the head of the YAML."""


def operator_in(text: str, namespace: str) -> tuple[str, str]:
    """The namespace and `name.overload` that a schema or a name starts with."""
    own, _, local = "".join(text.partition("(")[0].split()).rpartition("::")
    return own or namespace, local
