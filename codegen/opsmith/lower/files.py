"""Which files there are, and the template and values of each."""

from dataclasses import dataclass

from opsmith.lower import families, functions
from opsmith.lower.literals import cpp_string
from opsmith.lower.python import lower_module
from opsmith.model import Library


@dataclass(frozen=True)
class File:
    path: str
    template: str
    values: dict[str, object]


@dataclass(frozen=True)
class Binding:
    """A function of the extension module, in C++ string literals."""

    function: str
    operator: str
    overloads: list[str]


def lower(library: Library) -> list[File]:
    public = functions.functions(library)
    bindings = [_binding(function) for function in public]
    files = [
        *_cpp_files(library),
        File("bindings/functions.cpp", "cpp/bindings.cpp.j2", {"bindings": bindings}),
        *_python_files(library, public),
    ]
    paths = [file.path for file in files]
    return [*files, File("sources.cmake", "sources.cmake.j2", {"paths": paths})]


def _cpp_files(library: Library) -> list[File]:
    files, headers = [], []
    for name, operators in families.group(library).items():
        values: dict[str, object] = {
            "family": families.lower_family(library, name, operators)
        }
        headers.append(f"{library.namespace}/ops/{name}.h")
        files += [
            File(f"include/{headers[-1]}", "cpp/api.h.j2", values),
            File(
                f"include/{library.namespace}/native/{name}.h",
                "cpp/native.h.j2",
                values,
            ),
            File(f"src/ops/{name}.cpp", "cpp/registration.cpp.j2", values),
        ]
    everything = f"include/{library.namespace}/ops.h"
    return [*files, File(everything, "cpp/all.h.j2", {"headers": headers})]


def _binding(function: functions.Function) -> Binding:
    name = function.overloads[0].name
    return Binding(
        cpp_string(function.binding),
        cpp_string(f"{name.namespace}::{name.name}"),
        [cpp_string(operator.name.overload) for operator in function.overloads],
    )


def _python_files(library: Library, public: list[functions.Function]) -> list[File]:
    methods = functions.methods(library)
    by_module: dict[str, list[functions.Function]] = {}
    for function in public:
        by_module.setdefault(function.module, []).append(function)
    top = lower_module(
        by_module.pop("", []), submodules=[*by_module], has_methods=bool(methods)
    )
    modules = [("_ops", "functions", top)]
    modules += [
        (name, "functions", lower_module(own)) for name, own in by_module.items()
    ]
    if methods:
        modules.append(("_methods", "methods", lower_module(methods, as_methods=True)))
    return [
        File(
            f"python/{name}.{suffix}",
            f"python/{template}.{suffix}.j2",
            {"module": module},
        )
        for name, template, module in modules
        for suffix in ("py", "pyi")
    ]
