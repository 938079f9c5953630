"""A `meta:` block after type checking: the tree that each target renders."""

import enum
from dataclasses import dataclass, field, replace


class Sort(enum.Enum):
    """The kinds of value in a rule, as error messages name them."""

    INT = "int"
    FLOAT = "float"
    BOOL = "bool"
    STR = "str"
    TENSOR = "Tensor"
    DTYPE = "torch.dtype"
    DEVICE = "torch.device"
    MEMORY_FORMAT = "torch.memory_format"
    OUTPUT = "new tensor"
    NONE = "None"
    CONTEXT = "fake context"


class Container(enum.Enum):
    LIST = "list"
    TUPLE = "tuple"


@dataclass(frozen=True, slots=True)
class ValueType:
    sort: Sort
    container: Container | None = None
    is_optional: bool = False

    @property
    def element(self) -> "ValueType":
        return ValueType(self.sort)

    @property
    def required(self) -> "ValueType":
        return replace(self, is_optional=False)

    def __str__(self) -> str:
        name = self.sort.value
        name = f"{self.container.value}[{name}]" if self.container else name
        return name + " | None" * self.is_optional


INT, FLOAT, BOOL, STR, TENSOR, DTYPE, DEVICE, MEMORY_FORMAT, OUTPUT, NONE, CONTEXT = (
    map(ValueType, Sort)
)
SHAPE = ValueType(Sort.INT, Container.TUPLE)


@dataclass(frozen=True, slots=True)
class _Node:
    """`size` counts the nodes of its tree, those that are shared as often as used."""

    size: int = field(default=1, init=False, compare=False, repr=False)
    depth: int = field(default=1, init=False, compare=False, repr=False)

    def _measure(self, *parts: "_Node") -> None:
        object.__setattr__(self, "size", 1 + sum(part.size for part in parts))
        object.__setattr__(self, "depth", 1 + max((p.depth for p in parts), default=0))


@dataclass(frozen=True, slots=True)
class Literal(_Node):
    """A dtype or memory format is given by its name in the `torch` module."""

    type: ValueType
    value: bool | int | float | str | None


@dataclass(frozen=True, slots=True)
class Input(_Node):
    """An argument of the operator."""

    type: ValueType
    name: str


@dataclass(frozen=True, slots=True)
class Local(_Node):
    """A variable. One Python name gives one for each type that it is assigned."""

    type: ValueType
    name: str
    serial: int = 0
    """Sets apart those never assigned again: temporaries, parameters, loop items."""


@dataclass(frozen=True, slots=True)
class Apply(_Node):
    """A built-in operation, which keeps Python's meaning in every target."""

    type: ValueType
    operation: str
    operands: tuple["Expression", ...]

    def __post_init__(self) -> None:
        self._measure(*self.operands)


@dataclass(frozen=True, slots=True)
class Each(_Node):
    """`operation` is `map`, `filter`, `all` or `any`; the last two stop early."""

    type: ValueType
    operation: str
    variable: Local
    sequence: "Expression"
    element: "Expression"

    def __post_init__(self) -> None:
        self._measure(self.sequence, self.element)


@dataclass(frozen=True, slots=True)
class Call(_Node):
    type: ValueType
    function: "Function"
    operands: tuple["Expression", ...]

    def __post_init__(self) -> None:
        self._measure(*self.operands)


Expression = Literal | Input | Local | Apply | Each | Call


@dataclass(frozen=True, slots=True)
class Assign:
    target: Local
    value: Expression


@dataclass(frozen=True, slots=True)
class Do:
    """Evaluates for the effect: a change to a list, or a helper that only checks."""

    action: Expression


@dataclass(frozen=True, slots=True)
class Check:
    condition: Expression
    message: Expression


@dataclass(frozen=True, slots=True)
class Raise:
    exception: str
    message: Expression


@dataclass(frozen=True, slots=True)
class If:
    condition: Expression
    then: tuple["Statement", ...]
    otherwise: tuple["Statement", ...]


@dataclass(frozen=True, slots=True)
class For:
    variable: Local
    sequence: Expression
    body: tuple["Statement", ...]


@dataclass(frozen=True, slots=True)
class Return:
    values: tuple[Expression, ...]


Statement = Assign | Do | Check | Raise | If | For | Return


@dataclass(frozen=True, eq=False)
class Function:
    """A helper from a `def` entry, checked for one list of parameter types."""

    name: str
    parameters: tuple[Local, ...]
    body: tuple[Statement, ...]
    result: ValueType


@dataclass(frozen=True, slots=True)
class ShapeRule:
    helpers: tuple[Function, ...]
    """Each comes after the ones that it calls."""
    body: tuple[Statement, ...]
    outputs: tuple[ValueType, ...]
    has_dynamic_sizes: bool = False


@dataclass(frozen=True, slots=True)
class Formula:
    """A `pointwise:` formula. Every input is a float or a bool."""

    tensors: tuple[str, ...]
    scalars: tuple[str, ...]
    value: Expression
    source: str
    constants: tuple[tuple[str, str], ...]
    """The source of those that it uses from `def` entries, each after its own."""
