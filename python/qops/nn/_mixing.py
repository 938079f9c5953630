"""Slips a class of ours under one of the model's, so that `super()` reaches ours."""

import functools
import types
from typing import Any

from torch import nn


@functools.cache
def mixed(theirs: type, ours: type) -> Any:
    """A subclass of both, in which `ours` comes before the classes of `torch.nn`."""
    if issubclass(ours, theirs):
        return ours
    torchs = [c for c in theirs.__mro__ if c.__module__.startswith("torch.nn.modules")]
    own = [base for base in ours.__mro__[:-1] if base not in theirs.__mro__]

    # Pickle finds a class by its name, which this one shares with `theirs`.
    def reduce(self: nn.Module, protocol: int) -> Any:
        return blank, (theirs, ours), self.__getstate__()  # type: ignore[no-untyped-call]

    members = {"__module__": theirs.__module__, "__reduce_ex__": reduce}
    return types.new_class(
        theirs.__name__,
        (theirs, *own, torchs[0]),
        exec_body=lambda namespace: namespace.update(members),
    )


def blank(theirs: type, ours: type) -> Any:
    """Pickled models name this function."""
    return object.__new__(mixed(theirs, ours))
