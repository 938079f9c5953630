"""Where a baseline comes from: files, older dialects and git."""

import pytest

F, G = "- func: f(Tensor x) -> Tensor\n", "- func: g(Tensor x) -> Tensor\n"


def removed(outcome):
    assert outcome.code != 2, outcome.err
    return [found["operator"] for found in outcome.findings]


def test_no_namespace_is_needed(project, compare):
    (project.folder / "pyproject.toml").unlink()
    (found,) = compare(F + G, F).findings
    assert (found["operator"], found["call"]) == ("g", "torch.ops.ns.g.default(x)")


def test_a_baseline_may_be_several_files(project):
    project.write("a.yaml", F)
    project.write("b.yaml", G)
    flags = "--against", "a.yaml", "--against", "b.yaml", "--format", "json"
    assert removed(project.run("compat", *flags, yaml="[]")) == ["f", "g"]


OLD_DIALECT = """
- func: f(Tensor x, int[2] stride={}, Tensor? bias={}) -> Tensor
  use_c10_dispatcher: full
  doc: ""
  dispatch:
    Math: f
    ComplexCPU: f_complex
- def: this is not Python
- func: g(Tensor x, DimnameList names) -> void
  dispatch: g_everywhere
- func: h(Tensor x) -> Tensor
  meta: return no_such_function(x)
  autogen: h.out
  variants: method
  dispatch: {CPU: default}
- func: h_out(Tensor x) -> Tensor
"""


def test_an_older_dialect_is_compared_in_full(compare):
    new = "- func: f(Tensor x, int[2] stride=[], Tensor? bias=None) -> Tensor"
    outcome = compare(OLD_DIALECT, new)
    places = [(f["operator"], f["file"], f["line"]) for f in outcome.findings]
    assert places == [
        ("g", "old.yaml", 8),
        ("h", "old.yaml", 10),
        ("h.out", "old.yaml", 10),
        ("h_out", "old.yaml", 15),
    ]
    assert "`use_c10_dispatcher`, `ComplexCPU`" in outcome.err


RETIRED = "- func: old() -> ()\n  use_c10_dispatcher: full\n"
UNSTRUCTURED = "  meta: return torch.empty_like(x)\n  structured: False\n"
ON_CUDA = "- func: f(Tensor[] x) -> Tensor\n  dispatch: {CUDA: f}\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (F + "  dispatch: {CPU: {kernel: f, when: A}}", None),
        ("- def: TOP = 6\n" + F + "  pointwise: min(x, TOP)\n  autogen: f.plain", None),
        (F + UNSTRUCTURED + "  dispatch: {CPU: f}", F + "  dispatch: {CPU: f}"),
        ("- class: T(int n)", ""),
        ("- func: f_(Tensor(a!)[] xs) -> ()\n  meta: assert len(xs) > 0", None),
        (ON_CUDA + "  device_check: NoCheck", ON_CUDA),
    ],
)
@pytest.mark.parametrize("flags", [(), ("--forward",)])
def test_a_retired_key_changes_no_other_finding(old, new, flags, compare):
    plain = RETIRED.partition("  use")[0]
    new = plain + (old if new is None else new)
    outcomes = [compare(f"{old}\n{last}", new, *flags) for last in (plain, RETIRED)]
    assert outcomes[1].code == outcomes[0].code < 2
    assert outcomes[1].findings == outcomes[0].findings


def test_a_retired_dispatch_key_keeps_its_meaning(breaks):
    old, new = F + "  dispatch: {Math: f}", F + "  dispatch: {CPU: f, Meta: f_meta}"
    assert set(breaks(old, new)) == {"dispatch-key-removed", "gradient-removed"}


@pytest.mark.parametrize(
    ("baseline", "cause"),
    [
        ("", "old.yaml:1:1: the file is empty"),
        ("func: f(Tensor x) -> Tensor", "expected a list of entries"),
        (F + "- just text", "old.yaml:2:3: expected an entry"),
        (F + "- fucn: g(Tensor x) -> Tensor", "old.yaml:2:3: unknown key `fucn`"),
        (F + "  func: g(Tensor x) -> Tensor", "`func` is given twice"),
        (F + "- func: g(Tensr x) -> Tensor", "old.yaml:2:3: unknown type `Tensr`"),
        (F + "- func:", "expected text"),
        (F + "  autogen: g.out", "does not name a form"),
        (F + "  dispatch: [CPU]", "expected a mapping"),
        (F + F, "old.yaml:2:3: `f` is already defined\n"),
        (F + "<<<<<<< ours\n", "merge conflict"),
    ],
)
def test_a_baseline_that_could_hide_an_operator_is_refused(baseline, cause, compare):
    outcome = compare(baseline, F)
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err
    assert "help:" in outcome.err


def test_a_library_with_errors_is_not_compared(compare):
    outcome = compare(F, F + "  dispach: {CPU: f}")
    assert (outcome.code, outcome.out) == (2, "")
    assert "unknown key `dispach`" in outcome.err


def settings(**keys):
    lines = (f"{key} = {value!r}" for key, value in keys.items())
    return "\n".join(["[tool.opsmith]", *lines])


def test_a_ref_is_compared_with_the_working_tree(repository):
    repository.commit({"native_functions.yaml": F + G})
    repository.git("tag", "-a", "v1", "-m", "Release")
    assert removed(repository.compat("v1")) == []
    repository.write("native_functions.yaml", F)
    (found,) = repository.compat("v1").findings
    assert (found["file"], found["line"]) == ("v1:native_functions.yaml", 2)


def test_the_settings_at_the_ref_say_where_its_files_were(repository):
    old = settings(namespace="demo", yaml=["a.yaml", "b.yaml"], retired_setting=1)
    repository.commit({"pyproject.toml": old, "a.yaml": F, "b.yaml": G})
    repository.git("rm", "-q", "a.yaml", "b.yaml")
    repository.write("pyproject.toml", settings(namespace="demo", yaml="ops/all.yaml"))
    repository.write("ops/all.yaml", F)
    assert removed(repository.compat("HEAD")) == ["g"]
    assert removed(repository.compat("HEAD", "ops/all.yaml")) == ["g"]


def test_a_changed_namespace_removes_everything(repository):
    repository.commit({"native_functions.yaml": F})
    repository.write("pyproject.toml", settings(namespace="other"))
    assert removed(repository.compat("HEAD")) == ["demo::f"]
    assert removed(repository.compat("HEAD", "--namespace", "other")) == []


def test_a_library_in_a_folder_is_found_from_anywhere(repository, monkeypatch):
    repository.commit(
        {"lib/pyproject.toml": settings(), "lib/native_functions.yaml": F + G}
    )
    repository.write("lib/native_functions.yaml", F)
    assert removed(repository.compat("HEAD", "lib/native_functions.yaml")) == ["g"]
    monkeypatch.chdir("lib")
    monkeypatch.setenv("GIT_DIR", ".git")  # As in a hook.
    assert removed(repository.compat("HEAD")) == ["g"]


def test_a_link_is_followed_at_the_ref(repository, project):
    repository.write("real.yaml", F + G)
    (project.folder / "native_functions.yaml").symlink_to("real.yaml")
    repository.commit({})
    repository.write("real.yaml", F)
    assert removed(repository.compat("HEAD")) == ["g"]


def test_a_moved_file_is_followed_or_refused_but_never_taken_for_new(
    repository, project
):
    many = "".join(f"- func: op{number}(Tensor x) -> Tensor\n" for number in range(20))
    repository.commit({"old.yaml": many + G})
    (project.folder / "old.yaml").unlink()
    repository.write("new.yaml", many)
    outcome = repository.compat("HEAD", "new.yaml")
    assert outcome.code == 2
    assert "has operators in old.yaml" in outcome.err
    repository.git("add", "-A")
    assert removed(repository.compat("HEAD", "new.yaml")) == ["g"]


def test_a_ref_without_yaml_is_said_plainly(repository):
    repository.commit({})
    repository.write("native_functions.yaml", F)
    outcome = repository.compat("HEAD")
    assert (outcome.code, outcome.findings) == (0, [])
    assert "`HEAD` has no native_functions.yaml yet" in outcome.err


@pytest.mark.parametrize(
    "ref", ["v9", "missing.yaml", "", "HEAD:native_functions.yaml"]
)
def test_a_missing_ref_is_not_a_pass(ref, repository):
    repository.commit({"native_functions.yaml": F})
    outcome = repository.compat(ref)
    assert (outcome.code, outcome.out) == (2, "")
    assert "neither a file nor a commit" in outcome.err


def test_a_shallow_clone_says_how_to_deepen_it(repository, project, monkeypatch):
    repository.commit({"native_functions.yaml": F + G})
    repository.commit({"native_functions.yaml": F})
    repository.git("clone", "-q", "--depth", "1", project.folder.as_uri(), "clone")
    monkeypatch.chdir("clone")
    outcome = repository.compat("HEAD~1")
    assert outcome.code == 2
    assert "git fetch --unshallow" in outcome.err


def test_a_ref_needs_a_repository_and_git(project, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.folder.parent))
    outcome = project.run("compat", "--against", "main", yaml=F)
    assert outcome.code == 2
    assert "run in the library's repository" in outcome.err
    monkeypatch.setenv("PATH", str(project.folder))
    assert "cannot run git" in project.run("compat", "--against", "main").err


MANY = "".join(f"- func: op{number}(Tensor x) -> Tensor\n" for number in range(20))


@pytest.mark.parametrize("is_staged", [True, False])
@pytest.mark.parametrize("keeps_the_file", [True, False])
@pytest.mark.parametrize("had_settings", [True, False])
def test_a_moved_folder_hides_no_removal(
    had_settings, keeps_the_file, is_staged, repository, project, monkeypatch
):
    files = {"lib/a.yaml": MANY, "lib/b.yaml": G}
    if had_settings:
        files["lib/pyproject.toml"] = settings(yaml=["a.yaml", "b.yaml"])
    repository.commit(files)
    (project.folder / "pyproject.toml").unlink()
    (project.folder / "lib").rename("moved")
    repository.write("moved/pyproject.toml", settings(yaml="a.yaml"))
    if not keeps_the_file:
        (project.folder / "moved/b.yaml").unlink()
    if is_staged:
        repository.git("add", "-A")
    monkeypatch.chdir("moved")
    outcome = repository.compat("HEAD")
    if is_staged and had_settings:
        assert removed(outcome) == ["g"]
    else:
        assert outcome.code == 2
        assert "but has operators in ../lib/" in outcome.err


def test_a_moved_folder_keeps_its_old_namespace(repository, project):
    old = {"lib/pyproject.toml": settings(namespace="old")}
    repository.commit(old | {"lib/native_functions.yaml": F})
    repository.git("mv", "lib", "moved")
    repository.write("moved/pyproject.toml", settings(namespace="fresh"))
    outcome = repository.compat("HEAD", "moved/native_functions.yaml")
    assert removed(outcome) == ["old::f"]


def test_a_new_library_is_not_compared_with_the_one_above_it(repository):
    repository.commit({"native_functions.yaml": F})
    repository.write("lib/pyproject.toml", settings())
    repository.write("lib/native_functions.yaml", G)
    assert removed(repository.compat("HEAD", "lib/native_functions.yaml")) == []


@pytest.fixture
def parted(repository):
    """Since they parted, `main` has added `h`, and `topic` has removed `g`."""
    repository.commit({"native_functions.yaml": F + G})
    repository.git("branch", "topic")
    repository.commit({"native_functions.yaml": F.replace("f(", "h(") + MANY + F + G})
    repository.git("tag", "v1")
    repository.git("checkout", "-q", "topic")
    repository.commit({"native_functions.yaml": F})
    return repository


@pytest.mark.parametrize("ref", ["main", "main...", "main...HEAD", "v1...topic"])
def test_a_branch_is_compared_where_the_two_parted(ref, parted):
    assert removed(parted.compat(ref)) == ["g"]


@pytest.mark.parametrize("ref", ["v1", "main^0"])
def test_a_tag_or_a_commit_is_compared_as_it_is(ref, parted):
    assert {"g", "h"} < set(removed(parted.compat(ref)))


def test_a_range_may_end_at_a_commit_that_is_not_checked_out(parted):
    parted.git("checkout", "-q", "main")
    assert removed(parted.compat("main...topic")) == ["g"]
    assert removed(parted.compat("...topic")) == ["g"]
    assert removed(parted.compat("topic...main")) == []


def test_a_merge_under_way_is_compared_with_what_it_merges(parted):
    parted.git("merge", "--no-commit", "-s", "ours", "main")
    assert "h" in removed(parted.compat("main"))


def test_a_branch_with_no_commit_in_common_is_refused(parted):
    parted.git("checkout", "-q", "--orphan", "alone")
    parted.commit({})
    outcome = parted.compat("main")
    assert outcome.code == 2
    assert "no commit in common" in outcome.err


@pytest.fixture
def two_libraries(repository, project):
    (project.folder / "pyproject.toml").unlink()
    for name in "a", "b":
        repository.write(f"{name}/pyproject.toml", settings(namespace=name))
        repository.write(f"{name}/native_functions.yaml", F + G)
    repository.commit({"other/pyproject.toml": "[project]"})
    return repository


def test_libraries_below_are_found_from_the_top(two_libraries, project):
    assert (project.run("lint").code, removed(two_libraries.compat("HEAD"))) == (0, [])
    project.write("a/native_functions.yaml", F)
    project.write("b/native_functions.yaml", G)
    assert removed(two_libraries.compat("HEAD")) == ["g", "f"]
    project.write("b/native_functions.yaml", G + "  wrong: 1")
    assert project.run("lint").code == 1
    two_libraries.git("rm", "-qf", "b/native_functions.yaml")
    assert project.run("lint").code == two_libraries.compat("HEAD").code == 2


def test_annotations_name_a_real_file_from_the_top(two_libraries, project, monkeypatch):
    project.write("a/native_functions.yaml", F.replace("x)", "x, int k)"))
    monkeypatch.chdir("a")
    flags = "--format", "github"
    changed, gone = project.run("compat", "--against", "HEAD", *flags).out.splitlines()
    assert changed.startswith("::error file=a/native_functions.yaml,line=1,col=21,")
    assert gone.startswith("::error file=a/native_functions.yaml,line=1,col=1,")
    assert "(at HEAD:a/native_functions.yaml:2:9)" in gone
    project.write("a/native_functions.yaml", F + "  wrong: 1")
    linted = project.run("lint", *flags).out
    assert linted.startswith("::error file=a/native_functions.yaml,line=2,")
