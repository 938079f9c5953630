from typing import TypeVar

from torch import Tensor

_Subclass = TypeVar("_Subclass", bound=Tensor)

def _twice(self: _Subclass) -> _Subclass:
    """Keeps the tensor's class, which no schema can say."""
