"""A rule keeps its meaning as C++ and as rendered Python, on symbolic sizes too."""

import importlib
import math
import random
import sys
import textwrap

import pytest
import torch
import yaml
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from support.building import run
from support.libraries import fresh_library
from support.paths import ROOT

SOURCE = ROOT / "tests/generated/zoo/rules.yaml"
DEFINITIONS, *ENTRIES = yaml.safe_load(SOURCE.read_text())
RULES = {entry["func"].split("(")[0].split(".")[1]: entry["meta"] for entry in ENTRIES}
NUMERIC = [
    "arithmetic",
    "more_arithmetic",
    "floats",
    "slices",
    "statements",
    "logic",
    "guards",
]


@pytest.fixture(scope="module", params=["C++", "Python"])
def rules(request, tmp_path_factory):
    if request.param == "C++":
        request.getfixturevalue("zoo")
        return torch.ops.zoo.rule
    # For a library that is already built, the rules become its fakes.
    library = fresh_library()
    for entry in ENTRIES:
        library.define(entry["func"])
    folder = tmp_path_factory.mktemp("rules")
    (folder / "pyproject.toml").write_text('[tool.opsmith]\nbindings = "only"')
    (folder / "native_functions.yaml").write_text(SOURCE.read_text())
    flags = f"--namespace={library.ns}", "--out=mirror"
    run(sys.executable, "-m", "opsmith", "generate", *flags, cwd=folder)
    sys.path.insert(0, str(folder))
    importlib.import_module("mirror.python._ops")
    return getattr(torch.ops, library.ns).rule


def in_python(name, parameters="x, a, b"):
    names = {"torch": torch, "math": math}
    exec(DEFINITIONS["def"], names)
    exec(f"def rule({parameters}):\n{textwrap.indent(RULES[name], '  ')}", names)
    return names["rule"]


def outcome(rule, *arguments):
    """The output's shape, or the kind of error in the terms that C++ has."""
    try:
        return tuple(rule(*arguments).shape)
    except (IndexError, ValueError) as error:
        return type(error)
    except (AssertionError, ZeroDivisionError, RuntimeError):
        return RuntimeError


def cases(count, smallest):
    generator = random.Random(0)
    for _ in range(count):
        shape = [generator.randint(smallest, 6) for _ in range(generator.randint(1, 4))]
        yield torch.empty(shape, device="meta"), generator.randint(
            -6, 6
        ), generator.randint(-6, 6)


@pytest.mark.parametrize("name", NUMERIC)
def test_concrete_sizes(rules, name):
    expected, rule = in_python(name), getattr(rules, name)
    shapes = set()
    for case in cases(400, smallest=0):
        shapes.add(wanted := outcome(expected, *case))
        assert outcome(rule, *case) == wanted, case
    assert len(shapes) > 20


@pytest.mark.parametrize("name", NUMERIC)
def test_symbolic_sizes(rules, name):
    expected, rule = in_python(name), getattr(rules, name)
    valid = [
        case
        for case in cases(40, smallest=2)
        if isinstance(outcome(expected, *case), tuple)
    ]
    assert len(valid) >= 8
    for x, a, b in valid[:16]:
        with FakeTensorMode(shape_env=ShapeEnv()) as mode:
            symbolic = mode.from_tensor(x)
            assert isinstance(symbolic.size(0), torch.SymInt)
            sizes = rule(symbolic, a, b).shape
        assert tuple(map(int, sizes)) == outcome(expected, x, a, b), (x, a, b)


def test_sizes_stay_symbolic(rules):
    graphs = []

    def keep(graph, _):
        graphs.append(graph)
        return graph

    rule = rules.arithmetic
    compiled = torch.compile(
        lambda x: rule(x, -9, 4), backend=keep, dynamic=True, fullgraph=True
    )
    for n in 4, 5, 11, 30:
        x = torch.empty(n, device="meta")
        assert compiled(x).shape == in_python("arithmetic")(x, -9, 4).shape
    assert len(graphs) == 1


def test_an_integer_that_leaves_64_bits_raises(zoo):
    x, edges = torch.empty(1, device="meta"), [
        -(2**63),
        -(2**62) - 1,
        -(2**32),
        -1,
        1,
        2**31,
        2**63 - 1,
    ]
    for a in edges:
        for b in edges:
            fits = all(-(2**63) <= n < 2**63 for n in (a * b, a + b, a - b, a // b))
            if fits:
                assert outcome(torch.ops.zoo.rule.overflow, x, a, b) == outcome(
                    in_python("overflow"), x, a, b
                )
            else:
                with pytest.raises(
                    RuntimeError, match=r"zoo::rule\.overflow: integer overflow"
                ):
                    torch.ops.zoo.rule.overflow(x, a, b)


@pytest.mark.parametrize("mode", ["same", "strided"])
@pytest.mark.parametrize("dtype", [None, torch.int8])
@pytest.mark.parametrize("bias", [None, torch.empty(5, device="meta")])
def test_tensors_and_optionals(rules, bias, dtype, mode):
    xs = [
        torch.empty(3, 2, device="meta").half().t(),
        torch.empty(4, 1, 1, device="meta"),
    ]
    ours = rules.tensors(xs, bias, dtype, mode)
    theirs = in_python("tensors", "xs, bias, dtype, mode")(xs, bias, dtype, mode)
    assert [(t.shape, t.stride(), t.dtype) for t in ours] == [
        (t.shape, t.stride(), t.dtype) for t in theirs
    ]


def test_a_message_prints_values_as_python_does(rules):
    with pytest.raises(NotImplementedError) as error:
        rules.tensors([torch.empty(2, 3, device="meta")], None, None, "odd")
    message = str(error.value).partition("::")[2]
    assert message == "rule.tensors: mode odd, torch.float32, 1.5, True, [2, 3]"
