"""Kernels that no header declares: declared by `opsmith import`, or left where they are."""

import json
import re
from pathlib import Path

import pytest

from support.building import COMPILER, TORCH_HEADERS, run


def library(before, kernel="k", after=""):
    return f"""{before}
    TORCH_LIBRARY(demo, m) {{ m.def("f(Tensor x) -> Tensor");
      m.impl("f", torch::kCPU, &{kernel}); }}
    {after}"""


def test_by_default_the_entry_names_no_kernel_that_the_build_would_lack(imported):
    result = imported(cpp=library("at::Tensor k(at::Tensor x);"))
    assert (result.code, result.entries["f"]["dispatch"]) == (0, {})
    assert "ops.cpp:2\n# The library has kernels for CPU\n" in result.text
    assert "--declare" in result.err


@pytest.mark.parametrize(
    ("written", "declared"),
    [
        ("torch::Tensor k(torch::Tensor const& x) { return x; }", "at::Tensor k(at::Tensor const&);"),
        ("using at::Tensor; Tensor k(const Tensor&); Tensor k(const Tensor& x) {}", "at::Tensor k(const at::Tensor&);"),
        ("using namespace at; typedef int64_t Id; void k(const Tensor, ::std::vector<Id> ids = {1, 2});", "void k(const at::Tensor, std::vector<int64_t>);"),
        ('[[nodiscard]] __attribute__((visibility("default"))) long long k([[maybe_unused]] c10::optional<bool> b);', "long long k(at::optional<bool>);"),
    ],
)  # fmt: skip
def test_a_declaration_needs_nothing_from_its_file(imported, written, declared):
    entry = imported("--declare=k.h", cpp=library(written)).entries["f"]
    assert (entry["include"], entry["dispatch"]) == ("k.h", {"CPU": "k"})
    assert Path("k.h").read_text().splitlines()[-1] == declared


@pytest.mark.parametrize("defined", ["", "#define THREADS"])
def test_a_bracket_that_only_some_builds_have_ends_no_namespace(imported, defined):
    before = f"""{defined}
    namespace lib {{
    void work() {{
    #ifdef THREADS
      parallel([&] {{
    #else
      prepare();
    #endif
    #ifdef THREADS
      }});
    #endif
    }}
    void k();"""
    entry = imported("--declare=k.h", cpp=library(before, after="}")).entries["f"]
    assert entry["dispatch"] == {"CPU": "lib::k"}


@pytest.mark.parametrize(
    ("written", "why"),
    [
        ("static void k() {}", "is private to its file"),
        ("inline void k() {}", "has `inline` in its signature"),
        ("auto k() { return 1; }", "has `auto` in its signature"),
        ("void k(Plan plan);", "has `Plan` in its signature"),
        ("namespace a { using T = bool; } using T = double; void k(T t);", "has `T`"),
        ('extern "C" void k();', "is a template, a member or"),
        ('extern "C" { void k(); }', "is a template, a member or"),
        ("template <class T = bool> void k();", "is a template, a member or"),
        ("void k(bool); void k(double);", "has several signatures"),
        ("", "is declared in no file found"),
    ],
)
def test_what_cannot_be_declared_keeps_its_registration(imported, written, why):
    result = imported("--declare=k.h", cpp=library(written))
    assert (result.code, result.entries["f"]["dispatch"]) == (0, {})
    assert f"`k` {why}" in result.said("warning")[0]
    assert not Path("k.h").exists()


def test_the_header_keeps_what_earlier_imports_gave_it(imported):
    for kernel in ("first", "second", "second"):
        imported("--declare=new/k.h", cpp=library(f"void {kernel}();", kernel))
    assert Path("new/k.h").read_text() == (
        "#pragma once\n\nvoid first();\n\nvoid second();\n"
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ops.cpp", "--declare=ops.cpp"], "ops.cpp is not a header"),
        (["ops.cpp", "--declare=ops.cpp/k.h"], "cannot write ops.cpp/k.h"),
        (["torch.ops.aten", "--keep-kernels"], "--keep-kernels has no effect"),
    ],
)
def test_flags_that_cannot_be_followed(project, arguments, words):
    project.write("ops.cpp", library("void k();"))
    outcome = project.run("import", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert words in outcome.err


STABLE = """
#include <torch/csrc/stable/tensor.h>
namespace lib::cpu {
using torch::stable::Tensor;
using Handle = int64_t;
Tensor pick(const Tensor& x, std::optional<Tensor> other, Handle = 0) { return other.value_or(x); }
}
#ifdef BY_HAND
STABLE_TORCH_LIBRARY(demo, m) { m.def("pick(Tensor x, Tensor? other, int h) -> Tensor"); }
STABLE_TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl("pick", TORCH_BOX(&lib::cpu::pick)); }
#endif
"""


def test_generated_code_calls_the_very_function_that_the_library_defines(project):
    project.write("pyproject.toml", '[tool.opsmith]\nnamespace="demo"\nabi="stable"')
    project.write("ops.cpp", STABLE)
    entry = project.run("import", "ops.cpp", "-DBY_HAND", "--declare=k.h").out
    assert project.run("generate", yaml=entry).code == 0
    listed = json.loads(Path("generated/sources.json").read_text())
    flags = [f"-D{name}={value}" for name, value in listed["define_macros"]]
    flags += ["-std=c++20", "-I.", "-Igenerated/include", f"-I{TORCH_HEADERS}"]
    sources = (Path("generated", name) for name in listed["sources"])
    [caller] = [source for source in sources if "lib::cpu::pick" in source.read_text()]

    def symbols(source, kind):
        run(*COMPILER, *flags, "-c", source, "-o", "unit.o")
        return re.findall(rf" {kind} (_ZN3lib3cpu4pick\S+)", run("nm", "unit.o"))

    assert symbols(caller, "U") == symbols("ops.cpp", "T") != []


def test_keeping_the_kernels_takes_only_the_schemas(project, imported):
    project.write("k.h", "void k();")
    more = """TORCH_LIBRARY_FRAGMENT(demo, m) {
      m.impl("f", torch::kCUDA, [](at::Tensor x) { return x; });
      m.impl("f", torch::kCPU, &rival);
      m.def("g", &k); }"""
    result = imported("--keep-kernels", cpp=library('#include "k.h"', after=more))
    assert result.code == 0
    assert [(e["func"], e["dispatch"]) for e in result.entries.values()] == [
        ("f(Tensor x) -> Tensor", {}),
        ("g() -> ()", {}),
    ]
    assert "ops.cpp:2\n# The library has kernels for CPU, CUDA\n" in result.text
    [warning] = result.said("warning")
    assert "g: this `def` also registers a kernel" in warning
    fake = "  structured: False\n  meta: return torch.empty_like(x)\n  dispatch"
    with_fake = result.text.replace("  dispatch", fake, 1)
    assert project.run("generate", yaml=with_fake).code == 0
    assert "def f(" in Path("generated/python/_ops.pyi").read_text()
