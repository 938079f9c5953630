"""opsmith's wheel works outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

from support.building import run
from support.paths import ROOT

BUILD = sys.executable, "-m", "hatchling", "build", "--directory"


def test_a_wheel_built_from_the_sdist_generates_the_same_output(tmp_path):
    run(*BUILD, tmp_path, "--target=sdist", cwd=ROOT)
    shutil.unpack_archive(*tmp_path.glob("*.tar.gz"), tmp_path / "sdist")
    run(*BUILD, tmp_path, "--target=wheel", cwd=next((tmp_path / "sdist").iterdir()))
    zipfile.ZipFile(*tmp_path.glob("*.whl")).extractall(tmp_path / "site")
    # In this folder, the unpacked package comes before the installed one.
    check = "generate", "--check", ROOT / "native_functions.yaml"
    where = run(
        sys.executable,
        "-c",
        "import opsmith; print(opsmith.__file__)",
        cwd=tmp_path / "site",
    )
    assert where.startswith(str(tmp_path))
    run(sys.executable, "-m", "opsmith", *check, cwd=tmp_path / "site")


def test_a_checkout_without_links_fails_to_build(tmp_path):
    shutil.copytree(ROOT / "codegen", tmp_path / "codegen", symlinks=True)
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, tmp_path)
    link = tmp_path / "codegen/opsmith/templates"
    target = os.readlink(link)
    link.unlink()
    link.write_text(target)
    done = subprocess.run(
        [*BUILD, "dist", "--target=wheel"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode != 0
    assert "templates" in done.stderr
