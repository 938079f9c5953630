"""Finds the logits in a model's output, and compares the distributions they give."""

import math
from collections.abc import Callable
from typing import Any, TypeGuard

import torch
from torch import Tensor

from .outputs import entries

# From a model's output to its logits, which have their classes last.
Picker = Callable[[Any], list[Tensor]]


def chosen_by(pick: Callable[[Any], Tensor]) -> Picker:
    def checked(output: Any) -> list[Tensor]:
        logits = pick(output)
        if not _has_classes(logits):
            found = type(logits).__name__
            if isinstance(logits, Tensor):
                found = f"{logits.dtype} of shape {tuple(logits.shape)}"
            raise ValueError(
                "logits must return a dense tensor of floats with two or more classes "
                f"in its last dimension, but returned {found}"
            )
        return [logits]

    return checked


def by_name(output: Any) -> list[Tensor]:
    """The entries called `logits`, or else `start_logits` and the like."""
    named = [(name, value) for name, value in entries(output) if _has_classes(value)]
    return [value for name, value in named if name == "logits"] or [
        value for name, value in named if "logits" in name.split("_")
    ]


def leading(output: Any) -> list[Tensor]:
    """The output itself, or the first of several."""
    first = next((value for _, value in entries(output)), None)
    return [first] if _has_classes(first) else []


def are_log_probabilities(tensor: Tensor) -> bool:
    return bool((tensor.float().logsumexp(-1).abs() < 0.01).all())


def _has_classes(value: object) -> TypeGuard[Tensor]:
    return (
        isinstance(value, Tensor)
        and value.is_floating_point()
        and value.layout == torch.strided
        and not value.is_nested
        and value.dim() > 0
        and value.size(-1) > 1
        and value.numel() > 0
    )


def compare(found: list[Tensor], exact: list[Tensor]) -> tuple[float, float]:
    """The mean KL divergence from `exact`, and the share of rows with its top class."""
    if [t.shape for t in found] != [t.shape for t in exact]:
        return math.inf, 0.0
    divergence, agreeing, rows = 0.0, 0, 0
    for result, expected in zip(found, exact, strict=True):
        # A row that is masked whole is no distribution.
        is_valid = expected.amax(-1).isfinite()
        result, expected = result[is_valid], expected[is_valid]
        ours, theirs = (t.double().log_softmax(-1) for t in (result, expected))
        terms = (theirs.exp() * (theirs - ours)).masked_fill(theirs.isneginf(), 0)
        divergence += terms.sum().item()
        agreeing += int((result.argmax(-1) == expected.argmax(-1)).sum())
        rows += len(expected)
    if rows == 0 or math.isnan(divergence):
        return math.inf, 0.0
    return max(divergence / rows, 0.0), agreeing / rows
