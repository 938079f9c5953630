"""Conditions, headers, classes, and what each ABI and each kind of bindings refuses."""

import json

import pytest

F = "- func: f(Tensor self) -> Tensor\n"
RULE = "  meta: return torch.empty_like(self)\n"


def configure(project, *lines):
    settings = "\n".join(("[tool.opsmith]", 'namespace = "demo"', *lines))
    project.write("pyproject.toml", settings)


@pytest.mark.parametrize(
    "condition",
    [
        "A",
        "!defined(A) && (defined B || C >= 0x10UL)",
        "A ? -B : ~C % 2",
        "AT_LEAST(2, A << 1) == 1",
        "__has_include(<cuda/x.h>)",
        "A &&\n  B",
    ],
)
def test_a_condition_reaches_the_preprocessor_on_one_line(project, condition):
    assert project.run("generate", yaml=f"{F}  when: {json.dumps(condition)}").code == 0
    text = (project.folder / "generated/src/ops/f.cpp").read_text()
    assert f"\n#if {' '.join(condition.split())}\n" in text


@pytest.mark.parametrize(
    "condition",
    [
        *("A B", "A &&", "(A", "A)", "A ? B", "A : B", "A, B", "A = 1", "not A", "1.5"),
        *("defined", "defined(1)", "A \\", "A // x", "A /* x", '"A"', "é", "F()"),
        *("1\n#include <x>", "1\nint x;", "1\n#endif", "__has_include(<a\nb>)"),
    ],
)
def test_anything_else_is_no_condition(project, condition):
    line = f"{{kernel: f, when: {json.dumps(condition)}}}"
    for key in (f"when: {json.dumps(condition)}", f"dispatch: {{CPU: {line}}}"):
        assert [f["rule"] for f in project.lint(f"{F}  {key}")] == ["bad-condition"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (F + '  include: "a.h\\nint x;"', "cannot be the name of a header"),
        (F + "  include: 'a\".h'", "cannot be the name of a header"),
        (F + "  when: !defined(A)", "quotes"),
        (F + "  dispatch: {CPU: f<int>}", "no prototype can be generated"),
        (F + "  include: a.h\n  dispatch: {CPU: 'f<a>(b)'}", "cannot be the name"),
        (F + "  dispatch: {CPU: {kernel: f, wen: A}}", "did you mean `when`?"),
        (F + "  dispatch: {CPU: {when: A}}", "names no kernel"),
        ("- class: T(Tensor t) -> T", "a class reads"),
        ("- class: T(int from)", "`from` cannot name"),
        ("- class: T(Tensor! t)", "neither an alias"),
        ("- class: T()\n  docs: x", "did you mean `doc`?"),
        ("- class: T(Tensor t)\n  meta: return torch.empty_like(t)", "this returns 1"),
        ("- class: f()\n" + F, "already has a `f`"),
        ("- class: T()\n- class: T()", "already has a `T`"),
        ("- clas: T()", "did you mean `class`?"),
    ],
)
def test_a_mistake_is_named(project, text, words):
    (found,) = project.lint(text)
    assert words in found["message"] + found["help"]


@pytest.mark.parametrize(
    ("text", "line", "instead"),
    [
        (F + RULE + "  quantized: self", 3, "integer tensor"),
        (F + RULE + "  quantizer: like(self)", 3, "integer tensor"),
        (F + "  dispatch:\n    QuantizedCPU: f", 3, "integer tensor"),
        (F + "  dispatch:\n    AutogradCPU: f", 3, "torch.library"),
        (F + "  pointwise: self", 2, "add `f.plain`"),
        (F + "  pointwise: self\n  autogen: f.plain, f.out", 3, "`plain` forms only"),
        ("- func: f(int n) -> Tensor\n  dispatch: {CPU: f}", 2, "CompositeExplicit"),
        ("- func: f(SymBool flag) -> Tensor", 1, "write `bool`"),
        ("- func: f((int, int)? pair) -> Tensor", 1, "its parts"),
        ("- func: f(__torch__.torch.classes.a.B b) -> Tensor", 1, "its parts"),
        (F + "- class: T(Tensor t)", 2, "its fields"),
    ],
)
def test_the_stable_abi_refuses_at_the_line_with_the_alternative(
    project, text, line, instead
):
    outcome = project.run("generate", "--abi=stable", yaml=text)
    assert (outcome.code, outcome.err.count("error[not-stable]")) == (1, 1)
    assert outcome.err.startswith(f"native_functions.yaml:{line}:")
    assert instead in outcome.err


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (
            ['abi = "stable"', 'bindings = "pybind11"'],
            "pyproject.toml:4: the stable ABI",
        ),
        (
            ['bindings = "only"', 'namespace_macro = "N"'],
            "no C++ for `namespace_macro`",
        ),
        (['bindings = "non"'], "did you mean `none`?"),
        (['namespace_macro = "a b"'], "pyproject.toml:3: `namespace_macro` cannot"),
        (['config_header = "a\\nb"'], "`config_header` cannot"),
    ],
)
def test_a_bad_setting(project, lines, words):
    configure(project, *lines)
    outcome = project.run("generate", yaml=F)
    assert outcome.code == 2
    assert words in outcome.err


def test_a_change_of_target_leaves_nothing_of_the_old_one(project):
    def files(*lines):
        configure(project, *lines)
        assert project.run("generate", yaml=F).code == 0
        return {file.name for file in project.folder.glob("generated/**/*.*")}

    assert "module.cpp" in files()
    assert "module.cpp" not in files('bindings = "none"')
    assert "backward.cpp" not in files('abi = "stable"')
    assert not [n for n in files('bindings = "only"') if n.endswith((".h", ".cpp"))]


def test_a_repeated_name_does_not_take_the_other_entrys_formula(project):
    configure(project, 'abi = "stable"')
    text = f"{F}  structured: True\n{F}  pointwise: self\n  autogen: f.plain"
    assert [found["rule"] for found in project.lint(text)] == ["duplicate-operator"]
