from dataclasses import dataclass, field
from typing import Any

from torch import nn

from ..nn import _torch_layer
from ..nn._layer import Layer
from ..nn._scheme import Scheme
from .request import Choice, Rank

NOT_SELECTED = "not selected"


@dataclass(eq=False)
class Step:
    """What becomes of one module."""

    module: nn.Module
    choice: Choice
    # The layer of torch.nn that it is or acts as.
    twin: type[nn.Module] | None
    parent: "Step | None" = None
    names: list[str] = field(default_factory=list)
    # The class that replaces the module, or None if it stays.
    target: Any = None
    scheme: Scheme | None = None
    # For the matrices that do not follow `scheme`.
    matrices: dict[str, Scheme] = field(default_factory=dict)
    # Where it is not the whole conversion's.
    reduce_range: bool | None = None
    # The layer that it can become if it is not selected, but tied to one that is.
    follower: type[Layer] | None = None
    note: str = ""
    # Whether it stays although it was asked for.
    is_refused: bool = False
    # The attributes that the new layer shares with the module.
    attributes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def failure(self) -> str:
        """How an error about this module starts."""
        subject = repr(self.name) if self.name else "the model"
        return f"cannot convert {subject} ({type(self.module).__name__})"

    @property
    def is_from_torch(self) -> bool:
        return _torch_layer.twin_of(type(self.module)) is not None

    @property
    def is_table(self) -> bool:
        return self.twin in (nn.Embedding, nn.EmbeddingBag)

    @property
    def is_ours(self) -> bool:
        """Whether we make the replacement, and not a `from_float` of the caller's."""
        maker = getattr(getattr(self.target, "from_float", None), "__func__", None)
        return maker is vars(Layer)["from_float"].__func__

    def leave(self, reason: str) -> None:
        self.target, self.scheme, self.note = None, None, reason
        self.is_refused = self.choice.rank == Rank.ITSELF
