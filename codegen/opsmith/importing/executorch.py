"""Reads ExecuTorch's dialect of the YAML, whose entries list `kernels`."""

from pathlib import Path

from opsmith.diagnostics import Diagnostic, Mistake, Report, Span, Text
from opsmith.importing.found import (
    Definition,
    Found,
    Implementation,
    Problem,
    operator_in,
)
from opsmith.read import load, tree, values

_NULL = ("", "null", "~")
_KEYS = ("func", "kernels", "dispatch", "variants", "tags")
# Only `arg_meta` refers to these.
_ALIASES = ("type_alias", "dim_order_alias")


def read_executorch(path: Path, found: Found) -> None:
    report, roots = Report(), []
    with report:
        roots = tree.parse(load(path), report)
    found.problems += map(_problem, report.diagnostics)
    for root in roots:
        for node in root.nodes if isinstance(root, tree.Items) else [root]:
            if values.describe(node) != "nothing":
                _read_entry(node, found)


def _problem(mistake: Diagnostic, namespace: str = "", operator: str = "") -> Problem:
    return Problem(mistake.span, mistake.message, mistake.help, namespace, operator)


def _read_entry(node: tree.Node, found: Found) -> None:
    name = "", ""

    def refuse(span: Span, message: str, help: str) -> None:
        found.problems.append(Problem(span, message, help, *name))

    def words(key: str) -> tuple[str, ...]:
        return tuple(w.value for w in values.words(entry[key])) if key in entry else ()

    try:
        pairs = values.pairs(node, "func: ns::name(Tensor self) -> Tensor")
        entry = {key.value: value for key, value in pairs}
        if "func" not in entry:
            name = operator_in("".join(words("op")), "aten")
            message = "it only adds a kernel to an operator of PyTorch"
            message = message if "op" in entry else "this entry has no `func`"
            refuse(node.span, message, "the YAML holds a library's own operators")
            return
        schema = values.text(entry["func"])
        name = operator_in(schema.value, "")
        found.definitions.append(
            Definition(
                "",
                schema.value,
                schema.span,
                tags=words("tags"),
                variants=", ".join(words("variants")),
                is_declared=False,
            )
        )
        for key, _ in pairs:
            if key.value not in _KEYS + _ALIASES:
                refuse(key.span, f"`{key.value}` is not read", "add it to the entry")
        kernels = _dispatch(entry["dispatch"]) if "dispatch" in entry else []
        for function, is_general in _kernels(entry.get("kernels")):
            if is_general:
                kernels.append(("CPU", function))
            else:
                message = f"`{function.value}` serves only some dtypes or layouts"
                refuse(function.span, message, "call it from the general kernel")
        found.implementations += (
            Implementation(*name, key, function.value, function.span)
            for key, function in kernels
        )
    except Mistake as mistake:
        found.problems.append(_problem(mistake.diagnostic, *name))


def _dispatch(node: tree.Node) -> list[tuple[str, Text]]:
    return [
        (key.value, values.text(function))
        for keys, function in values.pairs(node, "CPU: my_kernel")
        for key in values.words(keys)
    ]


def _kernels(node: tree.Node | None) -> list[tuple[Text, bool]]:
    """Each kernel's name, and whether it takes any arguments of the schema's types."""
    kernels = []
    for item in node.nodes if isinstance(node, tree.Items) else filter(None, [node]):
        fields = {key.value: v for key, v in values.pairs(item, "kernel_name: f")}
        limits = fields.get("arg_meta", Text("", item.span))
        name = values.text(fields.get("kernel_name", Text("", item.span)))
        kernels.append((name, isinstance(limits, Text) and limits.value in _NULL))
    return kernels
