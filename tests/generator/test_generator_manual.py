"""The examples in the pages about opsmith that need no compiler."""

import ast
import re
import shlex

import pytest
import yaml

from support.building import run
from support.git import commit_all
from support.paths import ROOT, code_blocks

COMPAT, KEYS = "docs/compat.md", "docs/yaml.md"
RENAMED, PRE_COMMIT, WORKFLOW = code_blocks(COMPAT, "yaml")
RELEASED = "- func: lstm(Tensor input, Tensor[] hx) -> Tensor"
BROKEN = RELEASED.replace("lstm", "lstm.tensor")


@pytest.fixture
def released(project):
    """A repository whose last release, on its remote's main branch, has `lstm`."""
    project.write("native_functions.yaml", RELEASED)
    commit_all(project.folder)
    for ref in "refs/tags/v1.0", "refs/remotes/origin/main":
        run("git", "update-ref", ref, "HEAD", cwd=project.folder)
    return project


def opsmith(project, command, library):
    program, *arguments = shlex.split(command)
    assert program == "opsmith"
    return project.run(*arguments, yaml=library)


@pytest.mark.parametrize("page", ["kernels", "meta", "formulas", "yaml"])
def test_the_entries_generate(project, page):
    entries = "".join(code_blocks(f"docs/{page}.md", "yaml"))
    assert entries
    outcome = project.run("generate", "--namespace=mylib", yaml=entries)
    assert (outcome.code, outcome.err) == (0, "")


def test_the_tutorial_catches_a_break_and_mends_it(project, monkeypatch):
    settings = "[user]\nname = Test\nemail = test@example.com\n"
    project.write("gitconfig", settings)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project.folder / "gitconfig"))
    page = (ROOT / "docs/tutorial-compat.md").read_text()
    script, shown = "", []
    for language, text in re.findall(r"(?s)```(\w+)\n(.*?)```", page):
        if language == "console":
            command, printed = text.removeprefix("$ ").split("\n", 1)
            text = f"{command} >&3 || echo exit $? >&3\n"
            shown.append(printed)
        script += text
    broken, mended = shown
    printed = run("sh", "-ec", f"exec 3>&1 >&2\n{script}")
    assert printed == f"{broken}exit 1\n{mended}"


def test_the_guides_excerpts_are_in_the_sources():
    def squeezed(text):
        return "".join(text.split())

    folders = "codegen", "csrc/kernels", "runtime"
    files = [file for folder in folders for file in (ROOT / folder).rglob("*")]
    suffixes = ".py", ".h", ".cpp", ".txt"
    sources = squeezed("".join(f.read_text() for f in files if f.suffix in suffixes))
    # The first of each language is the new operator, which another test builds.
    _, *cpp = code_blocks("CONTRIBUTING.md", "cpp")
    _, *python = code_blocks("CONTRIBUTING.md", "python")
    excerpts = "\n".join(cpp + python).split("\n\n")
    assert cpp and python
    assert [each for each in excerpts if squeezed(each) not in sources] == []


def test_formerly_mends_a_rename(released):
    command = "opsmith compat --against v1.0"
    outcome = opsmith(released, command, BROKEN)
    assert outcome.code == 1
    assert "add `formerly: lstm` to `lstm.tensor`" in outcome.out
    assert opsmith(released, command, RENAMED).code == 0


def test_the_waiver_accepts_its_break(project):
    entry = "- func: conv2d.out(Tensor x, int n={}, *, Tensor(a!) out) -> Tensor(a!)"
    project.write("old.yaml", entry.format(1))
    command = "opsmith compat --against old.yaml"
    assert opsmith(project, command, entry.format(2)).code == 1
    (waiver,) = code_blocks(COMPAT, "toml")
    # So that the test does not expire with it.
    project.write("pyproject.toml", waiver.replace("2030-", "2999-"))
    assert opsmith(project, command, entry.format(2)).code == 0


def test_the_pre_commit_hooks_stop_a_break(released):
    offered = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    entries = {hook["id"]: hook["entry"] for hook in offered}
    (repository,) = yaml.safe_load(PRE_COMMIT)["repos"]
    commands = [
        " ".join([entries[hook["id"]], *hook.get("args", [])])
        for hook in repository["hooks"]
    ]
    assert [opsmith(released, each, BROKEN).code for each in commands] == [0, 1]
    assert [opsmith(released, each, RENAMED).code for each in commands] == [0, 0]


def test_the_workflow_annotates_and_summarizes_a_break(released):
    steps = yaml.safe_load(WORKFLOW)["jobs"]["compat"]["steps"]
    annotations, summary = (
        opsmith(released, line.replace("$GITHUB_BASE_REF", "main"), BROKEN)
        for line in (step.get("run", "").partition(" >> ")[0] for step in steps)
        if line.startswith("opsmith ")
    )
    assert annotations.code == 1
    assert annotations.out.startswith("::error ")
    assert "- **error** `overload-removed`" in summary.out


def test_the_editors_line_names_the_generated_schema(project):
    line = code_blocks(KEYS, "yaml")[0]
    assert project.run("generate", yaml=line + RELEASED).code == 0
    assert (project.folder / line.partition("$schema=")[2].strip()).is_file()


def test_the_stub_fragment_replaces_the_generated_function(project):
    (fragment,) = code_blocks(KEYS, "python")
    project.write("stubs/_ops.pyi", fragment)
    project.write(
        "pyproject.toml", '[tool.opsmith]\nnamespace = "demo"\nstubs = "stubs"'
    )
    entry = "- func: normalize(Tensor self) -> Tensor"
    assert project.run("generate", yaml=entry).code == 0
    stub = (project.folder / "generated/python/_ops.pyi").read_text()
    assert fragment in stub
    functions = [n for n in ast.parse(stub).body if isinstance(n, ast.FunctionDef)]
    assert [function.name for function in functions] == ["normalize"]
