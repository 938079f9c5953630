"""The generated package, as Python, its tracers and its type checkers see it."""

import importlib
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import textwrap

import pytest
import torch

from support.building import CACHE, run

X = torch.tensor([1.0, 2.0])


def test_python_module_makes_a_submodule(zoo):
    assert importlib.import_module("zoo.factories").make is zoo.factories.make
    assert not hasattr(zoo, "make")


def test_functions_pickle_by_name(zoo):
    assert pickle.loads(pickle.dumps(zoo.twice)) is zoo.twice


def test_methods_are_on_the_mixin_alone(zoo):
    class Animal(zoo.TensorMethods, torch.Tensor):
        pass

    animal = X.clone().as_subclass(Animal)
    assert type(animal.twice()) is Animal
    assert animal.twice(times=3).tolist() == [3, 6]
    # `self` is this overload's second argument.
    assert animal.twice(torch.ones(2), right="").tolist() == [1, 3]
    assert animal.twice(other=torch.ones(2), right="").tolist() == [1, 3]
    assert animal.twice_().tolist() == animal.tolist() == [2, 4]
    assert not hasattr(torch.Tensor, "twice")
    with pytest.raises(TypeError):
        zoo.twice(X, X, right="")


def test_a_name_with_a_leading_underscore_is_never_a_method(zoo):
    assert not hasattr(zoo.TensorMethods, "_twice")
    assert zoo._twice(X).tolist() == [2, 4]


def test_a_subclass_sees_the_overload_even_inside_a_list(zoo):
    class Spy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func

    spy = X.as_subclass(Spy)
    assert zoo.twice(spy) is torch.ops.zoo.twice.default
    assert zoo.twice(X, out=spy) is torch.ops.zoo.twice.out
    assert zoo.show([X, spy]) is torch.ops.zoo.show.tensors


def test_tracers_record_the_overload(zoo):
    class Model(torch.nn.Module):
        def forward(self, x):
            return zoo.twice(zoo.reverse(x), times=x.shape[0])

    traced = torch.fx.symbolic_trace(Model())
    exported = [
        torch.export.export(Model(), (X,), strict=strict).module()
        for strict in (False, True)
    ]
    for module in traced, *exported:
        assert torch.ops.zoo.twice.default in [
            node.target for node in module.graph.nodes
        ]
        assert module(X).tolist() == [4, 2]


def test_it_is_as_black_formats_it(zoo_site):
    run(sys.executable, "-m", "black", "--check", "--diff", zoo_site / "zoo")


def test_mypy_accepts_right_calls_and_rejects_wrong_ones(zoo_site, tmp_path):
    program = textwrap.dedent("""
        from typing import assert_type
        import torch
        import zoo
        from zoo.factories import make

        x = torch.ones(1)
        assert_type(zoo.twice(x, times=3, out=x), torch.Tensor)
        assert_type(zoo.reverse(x, 2), tuple[torch.Tensor, torch.Tensor])
        assert_type(zoo.show(lambda_=1, from_=1, new=1, call=1, op=1), str)
        assert_type(zoo.give(nothing=True), None)
        assert_type(zoo.int(1), int)
        assert_type(make([1], device="cpu"), torch.Tensor)
        assert_type(zoo.TensorMethods().twice(3), torch.Tensor)
        class Animal(torch.Tensor): ...
        assert_type(zoo._twice(Animal()), Animal)
        zoo.twice(x, "three")  # call-overload
        zoo.twice(x, time=3)  # call-overload
        zoo._twice()  # call-arg
        zoo.factories.make(1.5)  # call-overload
        zoo.twice(x, free=True)  # deprecated
        zoo.thrice(x)  # attr-defined
    """)
    (tmp_path / "program.py").write_text(program)
    options = "--strict", "--enable-error-code=deprecated", f"--cache-dir={CACHE}/mypy"
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "program.py"],
        cwd=tmp_path,
        # On this path, mistakes in the stubs themselves are reported too.
        env=os.environ | {"MYPYPATH": str(zoo_site)},
        capture_output=True,
        text=True,
    )
    found = re.findall(r"^(\S+): error: .*\[([\w-]+)\]$", checked.stdout, re.MULTILINE)
    lines = enumerate(program.split("\n"), 1)
    marked = [
        (f"program.py:{n}", line.split("# ")[1]) for n, line in lines if "# " in line
    ]
    assert list(dict.fromkeys(found)) == marked, checked.stdout + checked.stderr


def test_the_process_exits_cleanly(zoo_site):
    assert (
        run(sys.executable, "-c", "import zoo; print(zoo.show(1))", cwd=zoo_site)
        == "int 1\n"
    )


def test_stubtest_finds_no_difference(zoo_site, tmp_path):
    (tmp_path / "mypy.ini").write_text(f"[mypy]\ncache_dir = {CACHE}/mypy\n")
    paths = {"MYPYPATH": str(zoo_site), "PYTHONPATH": str(zoo_site)}
    options = "--mypy-config-file=mypy.ini", "zoo"
    run(
        sys.executable,
        "-m",
        "mypy.stubtest",
        *options,
        cwd=tmp_path,
        env=os.environ | paths,
    )


def test_pyright_passes_the_stubs_and_rejects_a_wrong_call(zoo_site, tmp_path):
    shutil.copytree(
        zoo_site / "zoo", tmp_path / "zoo", ignore=shutil.ignore_patterns("*.so")
    )
    (tmp_path / "program.py").write_text(
        "import torch, zoo\nzoo.twice(torch.ones(1), 3)\nzoo._twice()\n"
    )
    files = "program.py", *map(str, tmp_path.glob("zoo/*.pyi"))
    checked = subprocess.run(
        [
            sys.executable,
            "-m",
            "pyright",
            "--outputjson",
            "--pythonpath",
            sys.executable,
            *files,
        ],
        cwd=tmp_path,
        env=os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},
        capture_output=True,
        text=True,
    )
    found = json.loads(checked.stdout)["generalDiagnostics"]
    places = [
        (os.path.basename(d["file"]), d["range"]["start"]["line"] + 1) for d in found
    ]
    assert places == [("program.py", 3)], found
