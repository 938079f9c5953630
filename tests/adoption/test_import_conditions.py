"""An imported entry exists exactly when its `m.def` did. The compiler is the judge."""

import itertools
import re

from support.building import run

SOURCE = r"""
#ifndef OPS_CPP
#define OPS_CPP
#ifndef LEVEL
#define LEVEL 2
#endif
#define OLDEST 3
#if defined(A) || defined B
#define EITHER
#endif
#ifdef A
#define DEFINE_IF_A(schema) m.def(schema)
#else
#define DEFINE_IF_A(schema)
#endif

void unbalanced() {
#ifdef A
  if (a) { call(1,
#else
  if (b) { call(2,
#endif
  3); }
#if 0
  } }
#endif
}

#ifdef B
TORCH_LIBRARY(demo, m) {
#else
TORCH_LIBRARY_FRAGMENT(demo, m) {
#endif
  m.def("always() -> ()");
#ifdef A
  m.def("with_a() -> ()");
  m.def("in_each_branch() -> ()");
#  if !defined(B) && (LEVEL >= OLDEST || !LEVEL)  // a comment
  m.def("nested() -> ()");
#  endif
#elif LEVEL > 1 ? defined(B) : !defined(B)
  m.def("chosen() -> ()");
  m.def("in_each_branch() -> ()");
#else
  m.def("otherwise() -> ()");
  m.def("in_each_branch() -> ()");
#endif
#if defined(EITHER) && \
    !(LEVEL == 2)
  m.def("through_macros() -> ()");
#endif
#if OLDEST < 2 || 0
  m.def("never() -> ()");
#endif
#if !LEVEL + 1 == 2
  m.def("precedence() -> ()");
#endif
#undef EITHER
#ifndef EITHER
  DEFINE_IF_A("by_a_macro() -> ()");
#endif
  m.def("last() -> ()");
}
#endif
"""
BUILDS = [
    [flag for flag in flags if flag]
    for flags in itertools.product(
        ("", "-DA"), ("", "-DB"), ("", "-DLEVEL=0", "-DLEVEL=3")
    )
]


def compiled(source, flags):
    text = run("c++", "-E", "-P", "-xc++", *flags, "-", input=source)
    return set(re.findall(r'"(\w+)\(', text))


def under_their_conditions(entries):
    return "".join(
        f'#if {entry.get("when", 1)}\n"{entry["func"]}"\n#endif\n'
        for entry in entries.values()
    )


def test_each_build_has_the_same_operators_as_before(imported):
    result = imported(cpp=SOURCE)
    assert result.code == 0
    assert "never: this is never compiled" in result.said("warning")[0]
    for flags in BUILDS:
        after = compiled(under_their_conditions(result.entries), flags)
        assert after == compiled(SOURCE, flags), flags


def test_conditions_are_as_short_as_they_were_written(imported):
    entries = imported(cpp=SOURCE).entries
    assert entries["with_a"]["when"] == entries["by_a_macro"]["when"] == "defined(A)"
    assert "when" not in entries["in_each_branch"] | entries["always"] | entries["last"]


def test_flags_decide_conditions(imported):
    entries = imported("-DA", "-UB", "-DLEVEL=3", cpp=SOURCE).entries
    assert "when" not in entries["nested"]
    after = compiled(under_their_conditions(entries), [])
    assert after == compiled(SOURCE, ["-DA", "-DLEVEL=3"])


def test_a_kernel_has_a_condition_of_its_own(project, imported):
    project.write("gpu.h", "void on_gpu();")
    project.write("cpu.h", "void on_cpu();")
    source = """
    #include "cpu.h"
    #ifdef GPU
    #include "gpu.h"
    #endif
    #ifndef MOBILE
    TORCH_LIBRARY(demo, m) {
      m.def("f() -> ()");
      m.impl("f", torch::kCPU, &on_cpu);
    #ifdef GPU
      m.impl("f", torch::kCUDA, &on_gpu);
    #endif
    }
    #endif
    """
    entry = imported(cpp=source).entries["f"]
    assert (entry["when"], entry["include"]) == ("!defined(MOBILE)", "cpu.h")
    assert entry["dispatch"] == {
        "CPU": "on_cpu",
        "CUDA": {"kernel": "on_gpu", "when": "defined(GPU)", "include": "gpu.h"},
    }


def test_a_choice_between_definitions_of_a_macro_is_pointed_out(imported):
    source = """
    #ifdef OLD_TORCH
    #define TAG
    #else
    #define TAG at::Tag::pt2_compliant_tag
    #endif
    TORCH_LIBRARY(demo, m) { m.def("f() -> ()", {TAG}); }
    """
    result = imported(cpp=source)
    assert result.entries["f"]["tags"] == "pt2_compliant_tag"
    assert "`TAG` has several definitions" in result.said("warning")[0]
    result = imported("-DOLD_TORCH", cpp=source)
    assert "tags" not in result.entries["f"]
    assert result.said("warning") == []
