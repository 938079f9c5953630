"""Comparing what `opsmith import` could read only in part."""

import pytest

KEPT = 'm.def("kept(Tensor x) -> Tensor");'
PLAIN = 'm.def("f(Tensor x) -> Tensor");'
IN_A_LOOP = f"for (int i = 0; i < 1; ++i) {{ {PLAIN} }}"
NAMED_KERNEL = PLAIN + 'm.impl("f", torch::kCPU, &f_cpu);'
LAMBDA_KERNEL = PLAIN + 'm.impl("f", torch::kCPU, [](at::Tensor x) { return x; });'
AT_RUN_TIME = "m.def(schema_of_f());"


@pytest.fixture
def imported(project, compare):
    def read(statements):
        project.write("ops.cpp", f"TORCH_LIBRARY(demo, m) {{\n{KEPT}\n{statements}\n}}")
        return project.run("import", "ops.cpp").out

    return lambda old, new, *flags, **how: compare(read(old), read(new), *flags, **how)


def found(outcome):
    return [(finding["rule"], finding["operator"]) for finding in outcome.findings]


@pytest.mark.parametrize("flags", [(), ("--forward",)])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PLAIN, IN_A_LOOP),
        (IN_A_LOOP, PLAIN),
        (IN_A_LOOP, IN_A_LOOP),
        (NAMED_KERNEL, LAMBDA_KERNEL),
        (LAMBDA_KERNEL, NAMED_KERNEL),
        (LAMBDA_KERNEL, PLAIN),
    ],
)
def test_what_was_not_imported_is_neither_kept_nor_removed(old, new, flags, imported):
    outcome = imported(old, new, *flags)
    assert (outcome.code, found(outcome)) == (0, [("not-compared", "f")])


def test_an_operator_that_is_no_longer_mentioned_is_named(imported):
    text = imported(IN_A_LOOP, "", format="text").out
    assert "`f` may have been removed" in text
    assert text.endswith("no breaking changes, 1 not compared\n")


def test_a_lost_kernel_does_not_hide_a_changed_schema(imported):
    outcome = imported(NAMED_KERNEL, LAMBDA_KERNEL.replace("(Tensor x)", "(Tensor y)"))
    assert found(outcome) == [("argument-renamed", "f"), ("not-compared", "f")]


def test_a_registration_without_a_name_excuses_no_removal(imported):
    outcome = imported(PLAIN, AT_RUN_TIME)
    assert found(outcome) == [("operator-removed", "f"), ("not-compared", "")]
    assert "not imported" in outcome.findings[0]["help"]


def test_no_namespace_is_needed(project, compare):
    (project.folder / "pyproject.toml").unlink()
    new = "[]\n# Not imported: ops.cpp:3: demo::f: it is in a loop\n"
    assert found(compare(["f(Tensor x) -> Tensor"], new)) == [("not-compared", "f")]
