import importlib
import sys
from pathlib import Path

import pytest

from support.building import build_package


@pytest.fixture(scope="session")
def zoo_site():
    return build_package(Path(__file__).parent / "zoo")


@pytest.fixture(scope="session")
def zoo(zoo_site):
    """A library that uses every schema type and every key, built and imported."""
    sys.path.insert(0, str(zoo_site))
    return importlib.import_module("zoo")
