"""Registers a library with torch, and sees what each kind of call does."""

import importlib
import io
import itertools
import sys
import types
import zipfile
from dataclasses import dataclass

import torch

from compat.oracle.libraries import Overload
from support.libraries import fresh_library
from support.paths import ROOT

HAS_TORCHSCRIPT = hasattr(torch.jit, "CompilationUnit")


def _generated_overloads():
    """The class by which a generated package picks overloads, without its extension."""
    package = sys.modules["unbuilt"] = types.ModuleType("unbuilt")
    package.__path__ = [str(ROOT / "runtime/python")]
    return importlib.import_module("unbuilt._overloads").Overloads


Overloads = _generated_overloads()


def script(source):
    """The TorchScript function of a tensor `x` that returns `source`."""
    return torch.jit.CompilationUnit(f"def run(x: Tensor):\n  return {source}\n").run


def export(source, *, functional=False, dynamic=False):
    """The saved `torch.export` program of a tensor `x` that returns `source`."""
    function = eval(f"lambda x: {source}")

    class Module(torch.nn.Module):
        def forward(self, x):
            x = x.clone()
            return x, function(x)

    shapes = ({0: torch.export.Dim("n")},) if dynamic else None
    program = torch.export.export(Module(), (torch.ones(3),), dynamic_shapes=shapes)
    saved = io.BytesIO()
    torch.export.save(program.run_decompositions({}) if functional else program, saved)
    return saved


def load_exported(saved, old_namespace, new_namespace):
    """Loads a program as if the new library had taken the old one's place."""
    moved = io.BytesIO()
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(moved, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name.endswith(".json"):
                data = data.replace(old_namespace.encode(), new_namespace.encode())
            target.writestr(name, data)
    moved.seek(0)
    module = torch.export.load(moved).module()
    return lambda x: module(x)[1]


@dataclass
class Run:
    overload: Overload
    values: dict
    """What the kernel got, by the identity of the parameter."""
    effects: tuple = ()


def _plain(value):
    if isinstance(value, torch.Tensor):
        return f"tensor({value.tolist()})"
    return list(map(_plain, value)) if isinstance(value, list) else value


class Registered:
    def __init__(self, overloads):
        library = fresh_library()
        self.namespace, self._runs = library.ns, []
        for overload in overloads:
            library.define(overload.schema)
            library.impl(overload.name, self._kernel(overload), overload.backend)
            library.impl(overload.name, self._kernel(overload), "Meta")
        names = [overload_name(overload) for overload in overloads]
        self._generated = Overloads(f"{library.ns}::f", *names) if names else None

    def _kernel(self, overload):
        schema = torch._C.parse_schema(overload.schema)
        defaults = {a.name: a.default_value for a in schema.arguments}

        def kernel(x, *args, **kwargs):
            if not x.is_meta:
                names = [parameter.name for parameter in overload.parameters]
                given = defaults | dict(zip(names, args, strict=False)) | kwargs
                values = {
                    p.identity: _plain(given[p.name]) for p in overload.parameters
                }
                self._runs.append(Run(overload, values))
            results = [x + len(name) for name in overload.returns]
            if overload.first_argument == "Tensor(a!)":
                x.add_(1)
            elif overload.first_argument == "Tensor(a)":
                results[0] = x.view(-1)
            return tuple(results)

        return kernel

    def source(self, way, overload, call):
        name = f".{overload_name(overload)}" if way in ("overload", "export") else ""
        return f"torch.ops.{self.namespace}.f{name}{call}"

    def function(self, way, overload, call):
        source = self.source(way, overload, call)
        if way == "torchscript":
            return script(source)
        if way != "generated":
            return eval(f"lambda x: {source}")
        scope = {"torch": torch, "f": lambda *a, **k: self._generated.call(a, k)}
        return eval(f"lambda x: f{call}", scope)

    def observe(self, make_function):
        """What the kernel got and what came of it, or None for an error."""
        self._runs.clear()
        x = torch.ones(3)
        try:
            results = make_function()(x)
        except Exception:
            return None
        run = self._runs[-1]
        run.effects = x.tolist(), [result.tolist() for result in results]
        return run


def overload_name(overload):
    return overload.name.partition(".")[2] or "default"


def is_same(before, after, old_library, new_library):
    """Whether a caller cannot tell the two runs apart."""
    if after is None or before.effects != after.effects:
        return False
    if before.overload.identity == after.overload.identity:
        kept = before.values.keys() & after.values.keys()
        pairs = [(before.values[each], after.values[each]) for each in kept]
        return all(itertools.starmap(_means_the_same, pairs))
    # Another kernel may stand in for one that is gone, and a new kernel for one whose
    # schema has changed, if it gets the same values by the same names.
    is_new = all(each.name != after.overload.name for each in old_library)
    own = [each for each in new_library if each.identity == before.overload.identity]
    if own and (own[0].schema == before.overload.schema or not is_new):
        return False
    named = {p.name: after.values[p.identity] for p in after.overload.parameters}
    return all(
        p.name in named and _means_the_same(before.values[p.identity], named[p.name])
        for p in before.overload.parameters
    )


def _means_the_same(old, new):
    if isinstance(new, list) and not isinstance(old, list):
        return set(map(str, new)) and all(old == item for item in new)
    return old == new
