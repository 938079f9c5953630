"""Where the checkout, its pages and the outside test data are."""

import importlib.util
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
_TORCHGEN = Path(importlib.util.find_spec("torchgen").origin).parent
TORCH_YAML = _TORCHGEN / "packaged/ATen/native/native_functions.yaml"


def outside_data(name):
    """A file of other projects' schemas, which is not part of this one."""
    file = ROOT.parent / "shared/data" / name
    if not file.exists():
        pytest.skip(f"{name} is not beside the checkout")
    return file


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
