"""The extension module. Its functions are private to the modules beside it."""

from typing import Any

def __getattr__(name: str) -> Any: ...
