"""Importing a library under a torch that it was not built for."""

import re
import shutil
import subprocess
import sys

import pytest
import torch


def import_error(site, package, before=""):
    program = f"import torch\n{before}\nimport {package}"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=site, capture_output=True, text=True
    )
    assert done.returncode == 1
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize("other", ["2.9.1", "3.0.0a0+git1"])
def test_another_release_is_named_before_anything_is_loaded(zoo_site, other):
    error = import_error(zoo_site, "zoo", f"torch.__version__ = {other!r}")
    built = re.match(r"[\d.]+", torch.__version__)[0]
    assert error.startswith(
        f"ImportError: zoo was built for torch {built}, and this is torch {other}."
    )
    assert "pip install --no-build-isolation" in error


def test_another_build_of_the_same_release_says_how_to_rebuild(zoo_site, tmp_path):
    shutil.copytree(zoo_site / "zoo", tmp_path / "zoo")
    (library,) = tmp_path.glob("zoo/_C.*.so")
    library.write_bytes(library.read_bytes().replace(b"libc10.so\0", b"libc11.so\0"))
    error = import_error(tmp_path, "zoo")
    assert "Rebuild it" in error and "libc11.so" in error
