"""Settings, flags, exit codes, and files as people save them."""

import codecs

import pytest

ENTRIES = """\
- func: on(Tensor self,
    int no=1) -> Tensor
  <<: &shared
    doc: Größe 日本
    autogen: on.out
- func: off() -> ()
"""
LISTED = """\
demo::on(Tensor self, int no=1) -> Tensor
demo::on.out(Tensor self, int no=1, *, Tensor(a!) out) -> Tensor(a!)
demo::off() -> ()
"""


@pytest.mark.parametrize(
    "saved",
    [
        ENTRIES.encode(),
        codecs.BOM_UTF8 + ENTRIES.encode(),
        ENTRIES.encode("utf-16"),
        ENTRIES.encode("utf-16-be"),
        ENTRIES.replace("\n", "\r\n").encode(),
        ENTRIES.replace("\n", "\r").encode(),
        f"---\n{ENTRIES}...\n".encode(),
        ENTRIES.replace("- func: off", "---\n- func: off").encode(),
    ],
)
def test_list_reads_any_way_of_saving(project, saved):
    outcome = project.run("list", yaml=saved)
    assert (outcome.code, outcome.out, outcome.err) == (0, LISTED, "")


def test_settings_are_found_from_a_subfolder_and_flags_win(project, monkeypatch):
    project.write(
        "pyproject.toml",
        '[tool.opsmith]\nnamespace = "a"\nout = "o ut"\nyaml = ["x.yaml", "y.yaml"]',
    )
    project.write("x.yaml", "- func: x() -> ()")
    project.write("y.yaml", "- func: y() -> ()")
    monkeypatch.chdir(project.write("sub/pyproject.toml", "[project]").parent)
    assert project.run("list").out == "a::x() -> ()\na::y() -> ()\n"
    assert project.run("list", "../y.yaml", "--namespace=b").out == "b::y() -> ()\n"
    assert (
        project.run("generate").code == project.run("generate", "--out=here").code == 0
    )
    assert (project.folder / "o ut/src/ops/x.cpp").exists()
    assert (project.folder / "sub/here/src/ops/x.cpp").exists()


def test_only_lint_does_without_a_namespace(project):
    project.write("pyproject.toml", "")
    assert project.run("lint", yaml="- func: f() -> ()").code == 0
    assert project.run("list").code == project.run("generate").code == 2
    assert project.run("list", yaml="- func: own::f() -> ()").out == "own::f() -> ()\n"


@pytest.mark.parametrize(
    ("settings", "arguments", "words"),
    [
        ("", ["list", "missing.yaml"], "cannot read missing.yaml"),
        ("", ["list", "."], "Is a directory"),
        ("", ["list", "latin1.yaml"], "latin1.yaml:2: not UTF-8"),
        ("", ["list", "--namespace=a-b"], "cannot be a namespace"),
        ("", ["generate", "--namespace=a", "--out=latin1.yaml"], "Not a directory"),
        ("", ["explain", "unknown-kye"], "did you mean `unknown-key`?"),
        ('namspace = "a"', ["list"], "did you mean `namespace`?"),
        ("out = 3", ["list"], "`out` must be text"),
        ("out = ", ["list"], "cannot read"),
    ],
)
def test_what_cannot_be_done_exits_2(project, settings, arguments, words):
    project.write("pyproject.toml", f"[tool.opsmith]\n{settings}")
    project.write("latin1.yaml", "- func: f() -> ()\n  doc: é".encode("latin-1"))
    outcome = project.run(*arguments, yaml="[]")
    assert outcome.code == 2
    assert words in outcome.err
