"""`opsmith import` on each way in which C++ registers an operator."""

import json

import pytest
import torch

from support.paths import outside_data

HEADER = """
#pragma once
#include <ATen/ATen.h>

at::Tensor f_cpu(at::Tensor x);
namespace lib::gpu {
LIB_API at::Tensor f_cuda(const at::Tensor& x) noexcept;
template <class T, bool fast> at::Tensor f_any(const at::Tensor& x);
}
"""
DEFINED = (
    '#include "ops.h"\nTORCH_LIBRARY(demo, m) { m.def("f(Tensor x) -> Tensor"); }\n'
)


@pytest.fixture(autouse=True)
def header(project):
    project.write("ops.h", HEADER)


def block(body):
    return f"{DEFINED}TORCH_LIBRARY_FRAGMENT(demo, m) {{\n{body}\n}}\n"


def test_an_entry_says_where_it_is_from_and_adds_no_behaviour(project):
    project.write("ops.cpp", block('m.impl("f", torch::kCUDA, &lib::gpu::f_cuda);'))
    outcome = project.run("import", "ops.cpp")
    assert (outcome.code, outcome.err) == (0, "1 imported, 0 could not be\n")
    assert outcome.out.splitlines()[2:] == [
        "# From ops.cpp:2,4",
        "- func: f(Tensor x) -> Tensor",
        "  include: ops.h",
        "  autograd: none",
        "  device_guard: false",
        "  device_check: NoCheck",
        "  dispatch:",
        "    CUDA: lib::gpu::f_cuda",
    ]


@pytest.mark.parametrize(
    "cpp",
    [
        'TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl("f", f_cpu); }',
        'TORCH_LIBRARY_IMPL(demo, CPU, ops) { ops.impl("demo::f", &::f_cpu); }',
        'TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl(TORCH_SELECTIVE_NAME("demo::f"), TORCH_FN(f_cpu)); }',
        'TORCH_LIBRARY_FRAGMENT(demo, m) { m.impl("f", torch::kCPU, &f_cpu); }',
        'TORCH_LIBRARY_FRAGMENT(demo, m) { m.impl("f", c10::DeviceType::CPU, (&f_cpu)); }',
        'TORCH_LIBRARY_FRAGMENT(demo, m) { m.impl("f", torch::dispatch(c10::DispatchKey::CPU, TORCH_FN(f_cpu))); }',
        'STABLE_TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl("f", TORCH_BOX(&f_cpu)); }',
        'STABLE_TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl("f", &TORCH_BOX(f_cpu)); }',
        'TORCH_LIBRARY_IMPL_EXPAND(demo, CPU, m) { m.impl("f", &f_cpu); }',
        'namespace { extern "C" { TORCH_LIBRARY_IMPL(demo, CPU, m) { { m.impl("f", &f_cpu); } } } }',
        'void add(torch::Library& to) { to.impl("f", &f_cpu); }\nTORCH_LIBRARY_IMPL(demo, CPU, m) { add(m); }',
        "#define ON(key, name) do { m.impl(#name, torch::k##key, &name##_cpu); } while (0)\nTORCH_LIBRARY_FRAGMENT(demo, m) { ON(CPU, f); }",
        '#define SERVE(key, ...) \\\n  TORCH_LIBRARY_IMPL(demo, key, m) { m.impl(__VA_ARGS__); }\nSERVE(CPU, "f", f_cpu);',
    ],
)
def test_spellings_of_a_kernel(imported, cpp):
    result = imported(cpp=DEFINED + cpp)
    assert result.err == "1 imported, 0 could not be\n"
    assert result.entries["f"]["dispatch"] == {"CPU": "f_cpu"}
    assert result.entries["f"]["include"] == "ops.h"


@pytest.mark.parametrize(
    "body",
    [
        'm.def("g(Tensor! x,"  // m.def("h() -> ()");\n /* } */ "  str mode=\\"a;b\\")->()");',
        'm.def(TORCH_SELECTIVE_SCHEMA("demo::g(Tensor! x, \\\nstr mode=\\"a;b\\") -> ()"));',
        'm.def(R"x(g(Tensor! x,\n str mode="a;b") -> ())x");',
        'm.def(torch::schema("g(Tensor! x, str mode=\\42a;b\\42) -> ()", c10::AliasAnalysisKind::FROM_SCHEMA));',
        'const std::string text = "g(Tensor! x, " "str mode=\\"a;b\\") -> ()";\nm.def(text.c_str());',
        '#define REST "str mode=\\"a;b\\""\nm.set_python_module("demo.fakes").def("g(Tensor! x, " REST ") -> ()");',
    ],
)
def test_spellings_of_a_schema(imported, body):
    result = imported(cpp=block(body))
    assert (result.code, [*result.entries]) == (0, ["f", "g"])
    assert result.entries["g"]["func"] == 'g(Tensor! x, str mode="a;b") -> ()'
    assert result.entries["g"]["dispatch"] == {}


@pytest.mark.parametrize(
    "body",
    [
        'm.def("g(Tensor x) -> Tensor", &f_cpu, {at::Tag::pointwise, torch::Tag::core});',
        'std::vector<at::Tag> tags = {at::Tag::pointwise, at::Tag::core};\nm.def("g(Tensor x) -> Tensor", tags).impl("g", f_cpu);',
        '#define TAGS at::Tag::pointwise, at::Tag::core\nm.def("g(Tensor x) -> Tensor", {TAGS});\nm.impl("g", torch::dispatch(c10::DispatchKey::CatchAll, f_cpu));',
    ],
)
def test_tags_and_a_kernel_for_all_keys(imported, body):
    entry = imported(cpp=block(body)).entries["g"]
    assert entry["tags"] == "pointwise, core"
    assert entry["dispatch"] == {"CompositeImplicitAutograd": "f_cpu"}


@pytest.mark.parametrize(
    ("before", "tags"),
    [
        ("at::Tag s = at::Tag::core;", "{s}"),
        ("constexpr auto s = torch::Tag::core;", "{s,}"),
        ("const at::Tag s{at::Tag::core};", "s"),
        ("at::Tag s(at::Tag::core);", "std::vector<at::Tag>{s}"),
        ("auto s = at::Tag::core; auto t = s; std::vector<at::Tag> all{t};", "all"),
        ("} namespace lib { auto s = at::Tag::core; } TORCH_LIBRARY_FRAGMENT(demo, m) {", "{lib::s}"),
        ("auto s = at::Tag::pointwise; } TORCH_LIBRARY_FRAGMENT(demo, m) { auto s = at::Tag::core;", "{s}"),
    ],
)  # fmt: skip
def test_a_tag_in_a_variable(imported, before, tags):
    result = imported(cpp=block(f'{before}\nm.def("g() -> ()", {tags});'))
    assert result.err == "2 imported, 0 could not be\n"
    assert result.entries["g"]["tags"] == "core"


@pytest.mark.parametrize(
    ("before", "tags"),
    [
        ("", "{SOME_TAG}"),
        ("at::Tag s = old ? at::Tag::core : at::Tag::pointwise;", "{s}"),
        ("at::Tag s = at::Tag::core; s = choose();", "{s}"),
        ("at::Tag s = s;", "{s}"),
        ("std::vector<at::Tag> s = {}; s.push_back(at::Tag::core);", "s"),
    ],
)
def test_a_tag_that_cannot_be_read_is_listed_and_its_operator_kept(
    imported, before, tags
):
    result = imported(cpp=block(f'{before}\nm.def("g() -> ()", {tags});'))
    [error] = result.said("error")
    assert "is not a tag" in error
    assert "tags" not in result.entries["g"]


@pytest.mark.parametrize(
    ("arguments", "schema"),
    [
        ('"g(int n) -> bool", [](int64_t n) { return n < 2; }', "g(int n) -> bool"),
        ('"g() -> ()", [] { use(at::Tag::core); }', "g() -> ()"),
        ('"g() -> ()", torch::dispatch(torch::kCPU, [] { use(at::Tag::core); })', "g() -> ()"),
        ('"g", [](const at::Tensor& x, double) { return; }', "g(Tensor _0, float _1) -> ()"),
        ('"g", +[]() -> std::tuple<bool, int64_t> { return {}; }', "g() -> (bool _0, int _1)"),
    ],
)  # fmt: skip
def test_an_operator_whose_kernel_is_a_lambda_is_kept(imported, arguments, schema):
    result = imported(cpp=block(f"m.def({arguments});"))
    assert result.entries["g"]["func"] == schema
    assert result.entries["g"]["dispatch"] == {}
    [error], [warning] = result.said("error"), result.said("warning")
    assert "its kernel is a lambda" in error
    assert "also registers a kernel" in warning


@pytest.mark.parametrize(
    ("before", "written", "after", "meant"),
    [
        ("namespace lib { namespace gpu {", "f_cuda", "} }", "lib::gpu::f_cuda"),
        ("namespace lib::other {", "gpu::f_cuda", "}", "lib::gpu::f_cuda"),
        ("using namespace lib::gpu;", "f_cuda", "", "lib::gpu::f_cuda"),
        ("namespace lib {", "f_cpu", "}", "f_cpu"),
        ("namespace lib {", "gpu::f_any<int, true>", "}", "lib::gpu::f_any<int, true>"),
    ],
)
def test_a_kernel_is_looked_up_as_cpp_does(imported, before, written, after, meant):
    cpp = f'{before}\nTORCH_LIBRARY_IMPL(demo, CPU, m) {{ m.impl("f", &{written}); }}'
    entry = imported(cpp=f"{DEFINED}{cpp}\n{after}").entries["f"]
    assert (entry["dispatch"], entry["include"]) == ({"CPU": meant}, "ops.h")


def test_a_kernel_that_generated_code_cannot_see_is_pointed_out(imported):
    private = (
        "namespace lib { namespace { at::Tensor f_cpu(at::Tensor x) { return x; } }"
    )
    cpp = 'TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl("f", f_cpu); } }'
    result = imported(cpp=f"{DEFINED}{private}\n{cpp}")
    assert result.entries["f"]["dispatch"] == {}
    assert result.entries["f"]["include"] == []
    assert "`lib::f_cpu` is private to its file" in result.said("warning")[0]


def test_a_missing_schema_is_inferred_from_the_function(imported):
    declared = """
    using Handle = int64_t;
    std::tuple<at::Tensor, Handle> g(const std::optional<torch::Tensor>& bias, Handle h,
                                     std::vector<double> weights, at::IntArrayRef);
    void h(void) {}
    static auto old = torch::RegisterOperators().op("demo::h", &h).op("demo::i", f_cpu);
    """
    entries = imported(cpp=block('m.def("g", &g);') + declared).entries
    assert [entry["func"] for entry in entries.values()][1:] == [
        "g(Tensor? _0, int _1, float[] _2, int[] _3) -> (Tensor _0, int _1)",
        "h() -> ()",
        "i(Tensor _0) -> Tensor _0",
    ]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('m.impl("f", [](at::Tensor x) { return x; });', "f: its kernel is a lambda"),
        ('m.impl("f", torch::CppFunction::makeFallthrough());', "f: its kernel is boxed"),
        ('m.impl("f", static_cast<F>(&f_cpu));', "f: its kernel is picked from overloads"),
        ('m.impl("f", &local<int>);', "f: no header declares its kernel `local<int>`"),
        ('m.impl("f", choose(1));', "f: its kernel `choose(1)` is not"),
        ('m.impl("f", key, f_cpu);', "f: `key` is not a dispatch key"),
        ('m.def("g", [](at::Tensor x) { return x; });', "g: its schema cannot be inferred"),
        ('m.impl("f", f_cpu);\nm.impl("f", lib::gpu::f_cuda);', "f: it has several"),
        ('m.impl("g", f_cpu);', "g: it has a CompositeImplicitAutograd kernel, but no def"),
        ('m.def("g(Future(int) x) -> ()");', "g: unknown type `Future`"),
        ('m.def("g(Tensor x) -> Tensor(a!)");', "g: this return is not an argument"),
        ('m.def("f(int x) -> ()");', "f: `f` is already defined"),
        ('m.def("g", &unknown);', "g: its schema cannot be inferred"),
        ('m.def(make_schema("g"));', 'g: `make_schema("g")` is not a constant string'),
        ('std::string s = "g(";\ns += ") -> ()";\nm.def(s.c_str());', "not a constant"),
        ('if (enabled()) { m.def("g() -> ()"); }', "g: it is decided when the library"),
        ('if (enabled()) m.def("g() -> ()");', "g: this is no plain call"),
        ('for (auto name : names) { m.def(name); }', "it is decided when the library"),
        ('m.def("g("\n#ifdef A\n"int a"\n#endif\n") -> ()");', "g: an `#if` lies inside"),
        ('SERVE_ON_CPU("f", f_cpu);', "f: the macro `SERVE_ON_CPU` is unknown"),
        ('SERVE(f)\nm.set_python_module("a");', "no plain call"),
        ("register_more(m);", "this is no plain call"),
        ("m.fallback(boxed);", "the YAML has nothing for `fallback`"),
        ('}\nSERVE(CPU, "f", f_cpu);\n{', "f: the macro `SERVE` is unknown"),
        ('}\nMY_LIBRARY(m) { m.def("g() -> ()");', "g: this is outside any"),
        ('}\nvoid add(torch::Library& m) { m.def("g() -> ()");', "g: no `TORCH_LIBRARY`"),
        ('}\nTORCH_LIBRARY(JOIN(a, b), m) { m.def("g() -> ()");', "is not a namespace"),
        ('}\nSTABLE_TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl("f", &f_cpu);', "boxed"),
        ('}\n#if A\nTORCH_LIBRARY(a, m) {\n#else\nTORCH_LIBRARY(b, m) {\n#endif\nm.def("g() -> ()");', "an `#if` chooses"),
    ],
)  # fmt: skip
def test_what_cannot_be_read_is_listed_and_the_rest_is_kept(imported, body, words):
    result = imported(cpp=block(body))
    [error] = result.said("error")
    assert words in error
    assert "ops.cpp:" in error
    assert [*result.entries] == ["f"]
    assert result.entries["f"]["dispatch"] == {}


def test_a_registration_through_another_variable_is_listed(imported):
    result = imported(cpp=block('auto& same = m;\nsame.def("g() -> ()");'))
    assert "g: this is outside any" in result.said("error")[1]


def test_pybind11_functions_and_methods_of_classes_are_no_operators(imported):
    body = """
    m.class_<Queue>("Queue").def("push", &Queue::push);
    TORCH_CHECK(ready(), "not ready");
    }
    PYBIND11_MODULE(_C, m) { m.def("helper", &helper, "helper(x) -> int");
    """
    result = imported(cpp=block(body))
    assert (result.code, [*result.entries]) == (0, ["f"])
    assert "TorchBind class" in result.said("warning")[0]


def test_a_folder_is_read_with_the_headers_in_it(project, imported):
    project.write(
        "lib/include/lib/serve.h", "#define SERVE(n, f) m.impl(n, &f)\nvoid k();"
    )
    project.write(
        "lib/src/a.cu",
        '#include <lib/serve.h>\nTORCH_LIBRARY_IMPL(demo, CUDA, m) { SERVE("f", k); }',
    )
    project.write("lib/src/b.cc", 'TORCH_LIBRARY(demo, m) {\n#include "list.inc"\n}')
    project.write("lib/src/list.inc", 'm.def("f() -> ()");')
    project.write("lib/build/CMakeCache.txt", "")
    project.write(
        "lib/build/copy.cpp", 'TORCH_LIBRARY(demo, m) { m.def("g() -> ()"); }'
    )
    project.run("generate", "--out=lib/generated", yaml="- func: moved() -> ()")
    for arguments in (["lib"], ["lib/src", "-I", "lib/include"]):
        result = imported(*arguments)
        assert (result.code, [*result.entries]) == (0, ["f"])
        assert result.entries["f"]["include"] == "lib/serve.h"
        assert result.entries["f"]["dispatch"] == {"CUDA": "k"}
        assert "`lib/include` as an include folder" in result.text


BY_A_MACRO = """
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define LIBRARY(name, m) TORCH_LIBRARY(name, m)
LIBRARY(TORCH_EXTENSION_NAME, ops) { ops.def("f() -> ()"); }
LIBRARY(JOIN(TORCH_EXTENSION_NAME, _cache), ops) { ops.def("g() -> ()"); }
"""


def test_a_namespace_that_the_build_defines(project, imported):
    result = imported(cpp=BY_A_MACRO)
    assert [*result.entries] == ["f", "demo_cache::g"]
    assert 'namespace_macro = "TORCH_EXTENSION_NAME"' in result.text
    project.write("pyproject.toml", "")
    result = imported("-DTORCH_EXTENSION_NAME=_C", cpp=BY_A_MACRO)
    assert [*result.entries] == ["_C::f", "_C_cache::g"]
    result = imported(cpp=BY_A_MACRO)
    assert [*result.entries] == ["f"]
    assert "g: its namespace depends on the macro" in result.said("error")[0]


def test_only_picks_operators_with_their_problems(project, imported):
    cpp = block('m.def("g() -> ()").def("g.b(int a) -> ()").def("h(Any a) -> ()");')
    assert [*imported("--only=g", cpp=cpp).entries] == ["g", "g.b"]
    result = imported("--only=g.default", "--only=demo::f", cpp=cpp)
    assert (result.code, [*result.entries]) == (0, ["f", "g"])
    outcome = project.run("import", "ops.cpp", "--only=h")
    assert outcome.code == 1
    assert project.run("list", yaml=result.text + outcome.out).code == 0


def test_a_library_with_nothing_readable_is_an_empty_one(imported):
    result = imported(cpp='TORCH_LIBRARY(demo, m) { m.def("h(Any a) -> ()"); }')
    assert (result.code, result.entries) == (1, {})


def test_every_beginning_of_a_file_is_read_without_a_crash(project):
    whole = BY_A_MACRO + "#if defined(A) && !(B > 1)\n" + block("m.impl(\"f\", {'}');")
    for end in range(len(whole)):
        project.write("ops.cpp", whole[:end].encode() + b"\xff")
        assert project.run("import", "ops.cpp").code in (0, 1, 2)


def test_real_schemas_come_through_unchanged(imported):
    rows = outside_data("schemas.tsv").read_text().splitlines()
    schemas = [row.split("\t")[1].rpartition("::")[2] for row in rows]
    # Projects repeat names, so each gets a number.
    schemas = [f"n{number}{schema}" for number, schema in enumerate(schemas)]
    body = "\n".join(f"m.def({json.dumps(schema)});" for schema in schemas)
    result = imported(cpp=f"TORCH_LIBRARY(demo, m) {{\n{body}\n}}")
    read = [torch._C.parse_schema(entry["func"]) for entry in result.entries.values()]
    assert read == [*map(torch._C.parse_schema, schemas)]
