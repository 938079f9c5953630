"""A `meta:` block after type checking: the tree that each target renders."""

import enum
from dataclasses import dataclass, replace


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
class Literal:
    """A dtype or memory format is given by its name in the `torch` module."""

    type: ValueType
    value: bool | int | float | str | None


@dataclass(frozen=True, slots=True)
class Input:
    """An argument of the operator."""

    type: ValueType
    name: str


@dataclass(frozen=True, slots=True)
class Local:
    """A variable. One Python name gives one for each type that it is assigned."""

    type: ValueType
    name: str
    serial: int = 0
    """Sets apart those never assigned again: temporaries, parameters, loop items."""


@dataclass(frozen=True, slots=True)
class Apply:
    """A built-in operation, which keeps Python's meaning in every target."""

    type: ValueType
    operation: str
    operands: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Each:
    """`operation` is `map`, `filter`, `all` or `any`; the last two stop early."""

    type: ValueType
    operation: str
    variable: Local
    sequence: "Expression"
    element: "Expression"


@dataclass(frozen=True, slots=True)
class Call:
    type: ValueType
    function: "Function"
    operands: tuple["Expression", ...]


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
