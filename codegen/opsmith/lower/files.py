"""Which files there are, and the template and values of each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from opsmith.diagnostics import Failure, did_you_mean
from opsmith.lower import families, functions
from opsmith.lower.editor import json_schema
from opsmith.lower.formula_tests import formula_cases
from opsmith.lower.fragments import Fragment
from opsmith.lower.literals import cpp_string, python_string
from opsmith.lower.python import PythonModule, lower_module
from opsmith.lower.reference import lower_page
from opsmith.model import Library, Operator


@dataclass(frozen=True)
class File:
    path: str
    template: str
    values: dict[str, object]
    appendix: str = ""
    """Handwritten text, to follow as it is."""


@dataclass(frozen=True)
class Binding:
    """A function of the extension module, in C++ string literals."""

    function: str
    operator: str
    overloads: list[str]


def lower(
    library: Library, package: str, fragments: Mapping[str, Fragment]
) -> list[File]:
    """`fragments` are by the name of the module whose stub they join."""
    grouped, public = families.group(library), functions.functions(library)
    bindings = [_binding(function) for function in public]
    lowered = [families.lower_family(library, *group) for group in grouped.items()]
    built = [
        *_cpp_files(library.namespace, lowered),
        File("bindings/functions.cpp", "cpp/bindings.cpp.j2", {"bindings": bindings}),
        *_python_files(library, public, fragments),
    ]
    handwritten = [p for f in lowered for p in f.prototypes if not p.is_generated]
    return [
        *built,
        File("sources.cmake", "sources.cmake.j2", {"paths": [f.path for f in built]}),
        File(
            "tools/handwritten.tsv", "handwritten.tsv.j2", {"prototypes": handwritten}
        ),
        File("native_functions.schema.json", "text.j2", {"text": json_schema()}),
        *_pages(library, grouped),
        *_tests(library, package),
    ]


def _cpp_files(root: str, lowered: list[families.Family]) -> Iterator[File]:
    for family in lowered:
        name = family.name
        values: dict[str, object] = {"family": family}
        yield File(f"include/{root}/ops/{name}.h", "cpp/api.h.j2", values)
        yield File(f"include/{root}/native/{name}.h", "cpp/native.h.j2", values)
        yield File(f"src/ops/{name}.cpp", "cpp/registration.cpp.j2", values)
        header = f"{root}/formulas/{name}.h"
        if family.formulas:
            yield File(f"include/{header}", "cpp/formulas.h.j2", values)
        if any(formula.has_vector_loop for formula in family.formulas):
            values = values | {"header": header}
            yield File(f"src/avx2/ops/{name}.cpp", "cpp/avx2.cpp.j2", values)
    headers = [f"{root}/ops/{family.name}.h" for family in lowered]
    yield File(f"include/{root}/ops.h", "cpp/all.h.j2", {"headers": headers})


def _binding(function: functions.Function) -> Binding:
    name = function.overloads[0].name
    return Binding(
        cpp_string(function.binding),
        cpp_string(f"{name.namespace}::{name.name}"),
        [cpp_string(operator.name.overload) for operator in function.overloads],
    )


def _python_files(
    library: Library,
    public: list[functions.Function],
    fragments: Mapping[str, Fragment],
) -> Iterator[File]:
    methods = functions.methods(library)
    by_module: dict[str, list[functions.Function]] = {"_ops": []}
    for function in public:
        by_module.setdefault(function.module or "_ops", []).append(function)
    for name in fragments.keys() - by_module.keys():
        help = did_you_mean(f"{name}.pyi", [f"{module}.pyi" for module in by_module])
        raise Failure(f"the stub fragment {name}.pyi belongs to no module", help)
    for name, own in by_module.items():
        fragment, is_top = fragments.get(name, Fragment()), name == "_ops"
        module = lower_module(
            own,
            submodules=[*by_module][1:] if is_top else [],
            has_methods=is_top and bool(methods),
            registered=library.operators if is_top else (),
            handwritten=fragment.names,
        )
        yield from _module_files(name, "functions", module, fragment.text)
    if methods:
        module = lower_module(methods, as_methods=True)
        yield from _module_files("_methods", "methods", module, "")


def _module_files(
    name: str, template: str, module: PythonModule, fragment: str
) -> list[File]:
    values: dict[str, object] = {"module": module}
    return [
        File(f"python/{name}.py", f"python/{template}.py.j2", values),
        File(f"python/{name}.pyi", f"python/{template}.pyi.j2", values, fragment),
    ]


def _pages(library: Library, grouped: dict[str, list[Operator]]) -> Iterator[File]:
    pages = [lower_page(name, operators) for name, operators in grouped.items()]
    for page in pages:
        yield File(f"docs/ops/{page.name}.md", "docs/page.md.j2", {"page": page})
    values: dict[str, object] = {"namespace": library.namespace, "pages": pages}
    yield File("docs/README.md", "docs/index.md.j2", values)


def _tests(library: Library, package: str) -> Iterator[File]:
    if cases := formula_cases(library):
        values: dict[str, object] = {"package": python_string(package), "cases": cases}
        yield File("tests/test_pointwise.py", "python/test_pointwise.py.j2", values)
