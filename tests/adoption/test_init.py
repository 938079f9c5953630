"""`opsmith init`, and the library that it writes."""

import shlex
import sys
from pathlib import Path

import pytest
import yaml

from support.building import run
from support.git import commit_all
from support.paths import code_blocks

TEST_SCALE = """
import torch, mylib

def test_scale():
    assert mylib.scale(torch.ones(2), 3, out=torch.empty(0)).tolist() == [3, 3]
"""


def files_in(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*"))


@pytest.mark.parametrize("abi", ["aten", "stable"])
def test_the_library_builds_with_a_new_operator_and_passes_its_tests(project, abi):
    assert project.run("init", "mylib", "--abi", abi).code == 0
    folder, site = project.folder / "mylib", project.folder / "site"
    page, stable_page = "docs/your-library.md", "docs/stable-abi.md"
    with (folder / "native_functions.yaml").open("a") as entries:
        entries.write(
            code_blocks(page, "yaml")[0] + code_blocks(stable_page, "yaml")[0]
        )
    assert project.run("generate", folder / "native_functions.yaml").code == 0
    project.write("mylib/csrc/more/clip.cpp", code_blocks(page, "cpp")[0])
    project.write("mylib/tests/test_clip.py", code_blocks(page, "python")[0])
    project.write("mylib/csrc/scale.cpp", code_blocks(stable_page, "cpp")[0])
    project.write("mylib/tests/test_scale.py", TEST_SCALE)

    install = "install", "--no-build-isolation", "--no-deps", "--no-index"
    unoptimised = "--config-settings=cmake.build-type=None"
    run(sys.executable, "-m", "pip", *install, unoptimised, "--target", site, folder)
    tested = run(sys.executable, "-m", "pytest", f"-opythonpath={site}", cwd=folder)
    assert "5 passed" in tested
    assert {"py.typed", "_ops.pyi"} <= {*files_in(site / "mylib")}


def test_its_workflow_passes_and_then_notices_a_break(project, monkeypatch):
    (project.folder / "my-lib").mkdir()
    monkeypatch.chdir("my-lib")
    assert project.run("init", ".").code == 0
    assert project.run("list").out.startswith("my_lib::")
    commit_all(".")
    run("git", "update-ref", "refs/remotes/origin/main", "HEAD")
    jobs = yaml.safe_load(Path(".github/workflows/ci.yml").read_text())["jobs"]
    lines = [step.get("run", "") for job in jobs.values() for step in job["steps"]]
    commands = [
        shlex.split(line.replace("$GITHUB_BASE_REF", "main"))[1:]
        for line in lines
        if line.startswith("opsmith ")
    ]

    def outcomes():
        return {command[0]: project.run(*command).code for command in commands}

    assert outcomes() == {"lint": 0, "generate": 0, "compat": 0}
    assert project.run("lint").out == ""
    entries = Path("native_functions.yaml")
    entries.write_text(entries.read_text().replace("alpha=1.0", "alpha"))
    assert outcomes() == {"lint": 0, "generate": 1, "compat": 1}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("full", "full is not empty"),
        ("full/.hidden", "Not a directory"),
        ("full/.hidden/inside", "Not a directory"),
        ("2fast", "cannot name a package"),
        ("my lib", "cannot name a package"),
        ("lambda", "cannot name a package"),
        ("template", "cannot name a package"),
        ("torch", "is taken"),
        ("random", "is taken"),
    ],
)
def test_a_refusal_leaves_everything_as_it_was(project, name, words):
    project.write("full/.hidden", "mine")
    before = files_in(project.folder)
    outcome = project.run("init", name)
    assert outcome.code == 2
    assert words in outcome.err
    assert files_in(project.folder) == before


@pytest.mark.parametrize("was_there", [True, False])
def test_an_interrupted_run_leaves_nothing(project, monkeypatch, was_there):
    def interrupt(plan):
        raise KeyboardInterrupt

    if was_there:
        (project.folder / "fresh").mkdir()
    before = files_in(project.folder)
    monkeypatch.setattr("opsmith.output.apply", interrupt)
    assert project.run("init", "fresh").code == 2
    assert files_in(project.folder) == before
