"""What a conversion does to each layer, as data and as a table."""

from dataclasses import dataclass, field
from operator import attrgetter


@dataclass(frozen=True, kw_only=True)
class LayerReport:
    """One module that has weights. Errors are relative, and None if not measured."""

    name: str
    type: str
    converted: bool
    #: The dtype of its weights afterwards.
    dtype: str
    #: Why it is not converted, or what is special about its conversion.
    reason: str
    #: A tied weight counts for the first layer that holds it.
    bytes_before: int
    bytes_after: int
    #: Of the layer's output, on the inputs that the float model gives it.
    layer_error: float | None
    #: Of the model's output, when this layer alone is converted.
    model_error: float | None
    #: As those of the whole report, when this layer alone is converted.
    kl_divergence: float | None = None
    top1_agreement: float | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """`print` shows it as a table, and `report["name"]` gives one layer."""

    layers: tuple[LayerReport, ...]
    #: All the model's parameters and buffers, in memory.
    bytes_before: int
    bytes_after: int
    #: Of the converted model's output.
    error: float | None
    #: Where the output has logits: the mean KL divergence from the model's own
    #: distribution, in nats, and the share of positions that keep their top class.
    kl_divergence: float | None = None
    top1_agreement: float | None = None
    # What only looks like logits may be a regression, of which KL says nothing.
    _ranks_by_divergence: bool = field(default=False, repr=False)

    def __getitem__(self, name: str) -> LayerReport:
        return {layer.name: layer for layer in self.layers}[name]

    def worst(self, count: int = 5) -> list[LayerReport]:
        """The layers that move the model's output most, the worst first."""
        measured = [layer for layer in self.layers if layer.model_error is not None]
        cost = "kl_divergence" if self._ranks_by_divergence else "model_error"
        return sorted(measured, key=attrgetter(cost), reverse=True)[:count]

    def __str__(self) -> str:
        rows = [
            ["layer", "type", "dtype", "bytes before", "bytes after"],
            *(
                [layer.name or "(model)", layer.type, layer.dtype, *_sizes(layer)]
                for layer in self.layers
            ),
            ["total", "", "", *_sizes(self)],
        ]
        if self.error is not None:
            errors = [(layer.layer_error, layer.model_error) for layer in self.layers]
            rows[0] += ["layer error", "model error"]
            for row, pair in zip(rows[1:], [*errors, (None, self.error)], strict=True):
                row += ["" if error is None else f"{error:.3%}" for error in pair]
        if self.kl_divergence is not None:
            rows[0] += ["KL", "top-1"]
            subjects: list[LayerReport | Report] = [*self.layers, self]
            for row, subject in zip(rows[1:], subjects, strict=True):
                row += _of_logits(subject)
        notes = ["note", *map(_note, self.layers), ""]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = []
        for row, note in zip(rows, notes, strict=True):
            cells = [
                cell.ljust(width) if column < 3 else cell.rjust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            ]
            lines.append("  ".join([*cells, note]).rstrip())
        return "\n".join(lines)


def _sizes(subject: LayerReport | Report) -> list[str]:
    return [f"{subject.bytes_before:,}", f"{subject.bytes_after:,}"]


def _of_logits(subject: LayerReport | Report) -> list[str]:
    if subject.kl_divergence is None:
        return ["", ""]
    return [f"{subject.kl_divergence:.1e}", f"{subject.top1_agreement:.1%}"]


def _note(layer: LayerReport) -> str:
    return layer.reason if layer.converted else f"skipped: {layer.reason}"
