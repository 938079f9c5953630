"""Cuts a formula into steps, each of which is one loop, and writes them as C++."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from opsmith.lower.formula_paths import Extent, Value, outputs_by_path
from opsmith.lower.literals import cpp_literal
from opsmith.lower.signatures import Variables
from opsmith.model import Structure
from opsmith.model.formula import FUNCTIONS, REDUCTIONS, Primitive
from opsmith.model.shape_rule import DTYPE, Literal, Op

# As `kMostOperands` in opsmith/formula/loops.h.
_MOST_OPERANDS = 8
# These bound the time that a formula takes to compile.
_MOST_STEPS = 24
_MOST_OPERATIONS = 48
_COSTLY = (Primitive.DIV, *FUNCTIONS)
_ONLY_MOVES = (Primitive.TO, Primitive.CLONE, Primitive.DETACH)
_INFIXES = {
    Primitive.ADD: ("+", 1),
    Primitive.SUB: ("-", 1),
    Primitive.MUL: ("*", 2),
    Primitive.DIV: ("/", 2),
}
_FLOATS, _CODES = "kFloats", "kCodes"
_SINKS = {Primitive.SUM: "kSum", Primitive.AMAX: "kMax", Primitive.AMIN: "kMin"}
_LEFT_TO_SINK = {_CODES: Primitive.ROUND, _SINKS[Primitive.AMAX]: Primitive.ABS}
_PREFIX, _WHOLE = 3, 4


@dataclass(frozen=True)
class FusedStep:
    takes: str
    """The arguments of `Takes`."""
    operands: list[str]
    bindings: list[tuple[str, str]]
    result: str
    has_casts: bool
    paired: list[str]
    """The `Access` of each tensor in a second loop, for bfloat16, if it has one."""


def _tensors(value: Value) -> list[Value]:
    return [operand for operand in value.operands if operand.is_tensor]


def _narrows(value: Value) -> bool:
    is_cast = value.operation is Primitive.TO
    return is_cast and value.operands[1].literal != Literal(DTYPE, "float32")


def _may_give_codes(cast: Value) -> bool:
    """A cast to the dtype of a tensor is taken to give floats."""
    dtype = cast.operands[1]
    if dtype.literal:
        return dtype.literal.value in ("int8", "float8_e4m3fn")
    return dtype.operation is not Op.DTYPE


class _Cuts:
    """Where the steps of one path begin and end."""

    def __init__(self, outputs: Sequence[Value]) -> None:
        self._kept: set[Value] = set()
        while True:
            self.roots: dict[tuple[Value, str], None] = {}
            self._seen: set[tuple[Value, str]] = set()
            for output in outputs:
                self._store(output)
            if not (wasteful := next(self._wasteful(), None)):
                break
            self._kept.add(wasteful)

    def inside(self, root: Value) -> list[Value]:
        """The operations of its step, each after its operands."""
        found: dict[Value, None] = {}

        def visit(value: Value) -> None:
            for operand in _tensors(value):
                if operand not in found and not self._is_apart(operand, root):
                    visit(operand)
            found[value] = None

        visit(root)
        return list(found)

    def leaves(self, root: Value) -> list[Value]:
        inside = self.inside(root)
        operands = (operand for value in inside for operand in _tensors(value))
        return list(dict.fromkeys(each for each in operands if each not in inside))

    def _is_apart(self, value: Value, root: Value) -> bool:
        """What has fewer elements than the step is not computed for each of those."""
        if not value.is_fusible or value in self._kept or value.extent is Extent.NUMBER:
            return True
        if root.extent is not Extent.MAIN or value.extent is Extent.MAIN:
            return False
        return value.extent is Extent.REDUCED or self._is_costly(value)

    def _is_costly(self, value: Value) -> bool:
        return any(
            each.operation in _COSTLY or _narrows(each) for each in self.inside(value)
        )

    def _store(self, value: Value, sink: str = _FLOATS) -> None:
        while value.operation in _ONLY_MOVES:
            if value.operation is Primitive.TO:
                sink = _CODES if _may_give_codes(value) else _FLOATS
            value = value.operands[0]
        if (value, sink) in self._seen:
            return
        self._seen.add((value, sink))
        if value.is_fusible:
            self._step(value, sink)
            return
        for operand in _tensors(value):
            is_inline = operand.is_fusible and operand not in self._kept
            if (
                isinstance(value.operation, Primitive)
                and value.operation in _SINKS
                and is_inline
            ):
                self._step(operand, _SINKS[value.operation])
            else:
                self._store(operand)

    def _step(self, root: Value, sink: str) -> None:
        if (root, sink) not in self.roots:
            for leaf in self.leaves(root):
                self._store(leaf)
            self.roots[root, sink] = None

    def _wasteful(self) -> Iterator[Value]:
        """Those that are better computed once and kept, the outermost first."""
        steps = [self.inside(root) for root, _ in self.roots]
        uses = Counter(value for inside in steps for value in inside)
        for inside in reversed(steps):
            leaves = self.leaves(inside[-1])
            tensors = sum(leaf.operation is not Primitive.NUMBER for leaf in leaves)
            casts = sum(value.operation is Primitive.TO for value in inside)
            is_large = (
                max(tensors, casts) > _MOST_OPERANDS or len(inside) > _MOST_OPERATIONS
            )
            for value in reversed(inside):
                is_shared = uses[value] > 1 and value.extent is Extent.MAIN
                if value not in self._kept and (
                    (is_shared and self._is_costly(value))
                    or (is_large and 2 * len(self.inside(value)) <= len(inside) + 1)
                ):
                    yield value


def _name(value: Value) -> str:
    if value.name or value.function or not value.operands:
        return value.name or value.function or "value"
    is_named = value.operation in REDUCTIONS or value.is_fusible
    return str(value.operation) if is_named else _name(value.operands[0])


def _constant(value: Value) -> Literal | None:
    return value.operands[0].literal if value.operation is Primitive.NUMBER else None


class _Writer:
    def __init__(
        self, inside: Sequence[Value], leaves: Sequence[Value], *, is_named: bool
    ) -> None:
        self._variables = Variables((), ("T", "in", "casts"))
        self._is_named = is_named
        self._uses = Counter(operand for value in inside for operand in value.operands)
        self._names = {leaf: self._fresh(leaf) for leaf in leaves}
        self.operands = list(self._names.values())
        self.bindings: list[tuple[str, str]] = []
        self.casts = 0

    def _fresh(self, value: Value) -> str:
        return self._variables.local(_name(value) if self._is_named else "value")

    def within(self, value: Value, binding: int) -> str:
        if constant := _constant(value):
            number = constant.value
            text = cpp_literal(int(number) if isinstance(number, bool) else number)
            return f"T({text})" if binding == _WHOLE else text
        if value in self._names:
            return self._names[value]
        text, own = self._spelt(value)
        if self._uses[value] > 1:
            self._names[value] = self._fresh(value)
            self.bindings.append((self._names[value], text))
            return self._names[value]
        return text if own >= binding else f"({text})"

    def _spelt(self, value: Value) -> tuple[str, int]:
        operation, (first, *rest) = value.operation, value.operands
        if isinstance(operation, Primitive) and operation in _INFIXES:
            mark, binding = _INFIXES[operation]
            left, right = self.within(first, binding), self.within(rest[0], binding + 1)
            return f"{left} {mark} {right}", binding
        owner = self.within(first, _WHOLE)
        if operation is Primitive.NEG:
            return f"-{owner}", _PREFIX
        if operation is not Primitive.TO:
            given = ", ".join(self.within(operand, 0) for operand in rest)
            return f"{owner}.{operation}({given})", _WHOLE
        if not _narrows(value):
            return f"{owner}.to_float32()", _WHOLE
        self.casts += 1
        return f"{owner}.to(casts[{self.casts - 1}])", _WHOLE


def _paired_access(leaf: Value) -> str | None:
    """None for a whole float32 temporary, which the loop for bfloat16 cannot read."""
    is_computed = leaf.is_fusible and not _narrows(leaf)
    if leaf.extent in (Extent.MAIN, Extent.SIDE) and not is_computed:
        return "Access::kBFloat16"
    return None if leaf.extent is Extent.MAIN else "Access::kOnePerRow"


def _paired(tensors: Sequence[Value]) -> list[str]:
    accesses = [access for leaf in tensors if (access := _paired_access(leaf))]
    is_large = any(leaf.extent is Extent.MAIN for leaf in tensors)
    return accesses if is_large and len(accesses) == len(tensors) else []


def _written(
    cuts: _Cuts, root: Value, sink: str, *, is_named: bool
) -> FusedStep | None:
    inside = cuts.inside(root)
    leaves = [leaf for leaf in cuts.leaves(root) if not _constant(leaf)]
    numbers = [leaf for leaf in leaves if leaf.operation is Primitive.NUMBER]
    tensors = [leaf for leaf in leaves if leaf not in numbers]
    has_work = any(value.operation not in _ONLY_MOVES for value in inside)
    paired = _paired(tensors)
    # The runtime has a plain loop of its own for each single operation.
    is_single = len(inside) == 1 and sink == _FLOATS and not paired
    if not tensors or not has_work or is_single:
        return None
    writer = _Writer(inside, tensors + numbers, is_named=is_named)
    is_left = _LEFT_TO_SINK.get(sink) is root.operation
    result = writer.within(root.operands[0] if is_left else root, 0)
    takes = f"{len(tensors)}, {len(numbers)}"
    takes += f", Sink::{sink}" * (sink != _FLOATS)
    takes += f", Op::{root.operation}" * is_left
    return FusedStep(
        takes,
        writer.operands,
        writer.bindings,
        result,
        writer.casts > 0,
        paired,
    )


def fused_steps(structure: Structure) -> list[FusedStep]:
    assert structure.rule
    tensors = [argument for argument in structure.inputs if argument.holds_tensors]
    main = min(tensors, key=lambda argument: argument.is_mutable).name
    steps: dict[str, FusedStep | None] = {}
    for outputs in outputs_by_path(structure.rule, main):
        cuts = _Cuts(outputs)
        for root, sink in cuts.roots:
            if (key := str(_written(cuts, root, sink, is_named=False))) not in steps:
                steps[key] = _written(cuts, root, sink, is_named=True)
    kept = [*filter(None, steps.values())][:_MOST_STEPS]
    has_codes = main in structure.quantized
    return [replace(step, paired=[]) for step in kept] if has_codes else kept
