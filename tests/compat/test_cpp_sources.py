"""A library with no YAML, compared by its C++."""

import pytest

F, G = 'm.def("f(Tensor x, int n=1) -> Tensor");', 'm.def("g(Tensor x) -> Tensor");'
ON_CPU = 'm.impl("f", torch::kCPU, &f_cpu);'
ON_CUDA = 'm.impl("f", torch::kCUDA, [](at::Tensor x, int64_t) { return x; });'


def cpp(*lines):
    return "\n".join(["TORCH_LIBRARY_FRAGMENT(demo, m) {", *lines, "}"])


def found(outcome):
    assert outcome.code != 2, outcome.err
    return [(each["rule"], each["operator"]) for each in outcome.findings]


@pytest.fixture
def compat(project):
    def run(*arguments, against="HEAD", format="json"):
        return project.run(
            "compat", *arguments, "--against", against, "--format", format
        )

    return run


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ([G, ON_CUDA, ON_CPU.replace("f_cpu", "renamed"), F], []),
        ([F, G, ON_CPU, ON_CUDA, 'm.def("h() -> ()");'], []),
        ([F, ON_CPU, ON_CUDA], [("operator-removed", "g")]),
        ([F, G, ON_CPU], [("dispatch-key-removed", "f")]),
        ([F.replace("n=1", "n=2"), G, ON_CPU, ON_CUDA], [("default-changed", "f")]),
        ([F, "#ifdef A", G, "#endif", ON_CPU, ON_CUDA], [("condition-changed", "g")]),
        ([F, f"if (a) {{ {G} }}", ON_CPU, ON_CUDA], [("not-compared", "g")]),
    ],
)
def test_changes(repository, compat, new, expected):
    repository.commit({"csrc/ops.cpp": cpp(F, G, ON_CPU, ON_CUDA)})
    repository.write("csrc/ops.cpp", cpp(*new))
    assert found(compat("csrc")) == expected


def test_findings_point_into_the_cpp(repository, compat):
    repository.commit({"csrc/a.cpp": cpp(F), "csrc/b.cu": cpp("", G)})
    repository.git("rm", "-q", "csrc/b.cu")
    repository.write("csrc/a.cpp", cpp("", "", F.replace("n=1", "n=2")))
    for sources in (["csrc"], ["csrc/a.cpp", "csrc/b.cu"]):
        places = {(f["file"], f["line"]) for f in compat(*sources).findings}
        assert places == {("csrc/a.cpp", 4), ("HEAD:csrc/b.cu", 3)}
    marks = compat("csrc", format="github").out
    assert "file=csrc/a.cpp,line=4" in marks
    assert "file=csrc/b.cu,line=1" in marks


def test_each_ref_is_read_with_its_own_headers(repository, compat):
    source = '#include "schema.h"\n' + cpp(G, "#if ON", "m.def(SCHEMA);", "#endif")
    header = '#define SCHEMA "f(int n={}) -> ()"'
    repository.commit({"ops.cpp": source, "include/schema.h": header.format(1)})
    repository.git("tag", "v1")
    repository.commit({"include/schema.h": header.format(2)})
    repository.git("tag", "v2")
    repository.commit({"include/schema.h": header.format(1)})
    flags = "ops.cpp", "-Iinclude"
    assert found(compat(*flags, against="v1")) == []
    assert found(compat(*flags, against="v1...v2")) == [("default-changed", "f")]
    assert found(compat(*flags, "-DON=0", against="v1...v2")) == []


def test_the_baseline_may_be_a_folder_and_nothing_need_be_set(project, compat):
    (project.folder / "pyproject.toml").unlink()
    project.write("old/ops.cpp", cpp(F, G))
    project.write("new/ops.cpp", cpp(F))
    assert found(compat("new", against="old")) == [("operator-removed", "demo::g")]


def test_an_operator_that_moves_to_the_yaml_is_kept(repository, project, compat):
    repository.commit({"csrc/ops.cpp": cpp(F, G)})
    entry = project.run("import", "csrc", "--only=g").out
    repository.write("native_functions.yaml", entry)
    repository.write("csrc/ops.cpp", cpp(F))
    assert found(compat("native_functions.yaml", "csrc")) == []


def test_sources_that_have_moved_are_not_taken_for_new(repository, compat):
    repository.commit({"old/ops.cpp": cpp(F, G)})
    repository.git("mv", "old", "new")
    repository.write("new/ops.cpp", cpp(F))
    outcome = compat("new")
    assert outcome.code == 2
    assert "found no operator in the baseline" in outcome.err
    assert found(compat("new", "old")) == [("operator-removed", "g")]
    assert "cannot read mistyped" in compat("new", "old", "mistyped").err
