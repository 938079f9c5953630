"""Each rule on its example, and on what schema text alone does not show."""

import itertools

import pytest

from opsmith.cli.explain import all_rules
from opsmith.compat.forward import FORWARD_RULES
from support.paths import ROOT

RULES = all_rules("opsmith.compat")
ALL = {"python", "overload", "export", "torchscript"}
BY_NAME = {"overload", "export"}
SAVED = {"export", "torchscript"}


def op(schema="f(Tensor x)", **keys):
    return {"func": schema if "->" in schema else f"{schema} -> Tensor", **keys}


def on(*keys, **others):
    return op(dispatch=dict.fromkeys(keys, "kernel"), **others)


@pytest.mark.parametrize("name", RULES)
def test_the_example_breaks_its_rule_and_no_other(name, project, compare):
    rule, before, after = RULES[name], "[]", "[]"
    if rule.example.startswith("# before\n"):
        before, after = rule.example.split("\n# after\n")
    else:
        project.write("pyproject.toml", rule.example)
    outcome = compare(before, after, *["--forward"] * (rule in FORWARD_RULES))
    assert [found["rule"] for found in outcome.findings] == [name]
    assert outcome.code == (rule.severity.value == "error")
    assert project.run("explain", name).out.startswith(name)


def test_the_rule_reference_is_fresh(project):
    written = project.run("explain", "--format", "markdown").out
    help = "run `opsmith explain --format markdown > docs/rules.md`"
    assert (ROOT / "docs/rules.md").read_text() == written, help


STRUCTURED = {"meta": "return torch.empty_like(x)", "dispatch": {"CPU": "kernel"}}
WITH_DEVICE = "f(Tensor x, *, Device? device=None)"
CHANGES = {
    "a class gains a field with a default": (
        [{"class": "T(Tensor t, int n)"}],
        [{"class": "T(Tensor t, int n=1, str s='')"}],
        {},
    ),
    "a class is removed": ([{"class": "T(Tensor t)"}], [], {"class-changed": ALL}),
    "a field's default changes": (
        [{"class": "T(int n=1)"}],
        [{"class": "T(int n=2)"}],
        {"class-changed": ALL},
    ),
    "a condition is dropped": ([on("CPU", when="A")], [on("CPU")], {}),
    "a kernel gains a condition": (
        [on("CPU")],
        [op(dispatch={"CPU": {"kernel": "kernel", "when": "A"}})],
        {"condition-changed": ALL},
    ),
    "a kernel repeats its entry's condition": (
        [on("CPU", when="A")],
        [op(dispatch={"CPU": {"kernel": "kernel", "when": "A"}}, when="A")],
        {},
    ),
    **{
        f"{schema} has no gradient to lose": (
            [op(schema)],
            [on("CompositeExplicitAutograd", schema=schema)],
            (
                {"dispatch-key-removed": ALL} if "Tensor x" in schema else {}
            ),  # nested ones
        )
        for schema in ("n() -> int", "n(Tensor x) -> int", "n(int k) -> Tensor")
    },
    "a write loses its gradient": (
        [op("f(Tensor(a!) x) -> ()")],
        [on("CompositeExplicitAutograd", schema="f(Tensor(a!) x) -> ()")],
        {"gradient-removed": ALL, "dispatch-key-removed": ALL},
    ),
    "a factory's tensors choose its backend": (
        [on("CPU", "CUDA", schema=WITH_DEVICE, category_override="factory", retired=1)],
        [on("CPU", "CUDA", schema=WITH_DEVICE)],
        {"backend-choice-changed": ALL},
    ),
    "a category that chooses nothing": (
        [on("CPU", "CUDA")],
        [on("CPU", "CUDA", category_override="factory")],
        {},
    ),
    "a form dropped from autogen": (
        [on("CPU", autogen="f.out")],
        [on("CPU")],
        {"overload-removed": ALL},
    ),
    "a form from autogen written by hand": (
        [on("CPU", autogen="f.out")],
        [
            on("CPU"),
            on("CPU", schema="f.out(Tensor x, *, Tensor(z!) out) -> Tensor(z!)"),
        ],
        {},
    ),
    "a Meta kernel replaced by a rule": ([on("CPU", "Meta")], [op(**STRUCTURED)], {}),
    "a rule dropped": ([op(**STRUCTURED)], [on("CPU")], {"fake-removed": {"export"}}),
    "backends replaced by a composite": ([on("CPU", "CUDA", "Meta")], [op()], {}),
    "a backend kernel beside a composite": (
        [op()],
        [on("CompositeImplicitAutograd", "CPU")],
        {"gradient-removed": ALL},
    ),
    "a composite replaced by kernels and a gradient": (
        [op()],
        [on("CPU", "Meta", "Autograd")],
        {"dispatch-key-removed": ALL},
    ),
    "backward made to raise": (
        [on("CPU", autograd="none")],
        [on("CPU")],
        {"gradient-removed": ALL},
    ),
    "autocast dropped": (
        [on("CUDA", "AutocastCUDA")],
        [on("CUDA")],
        {"dispatch-key-removed": ALL},
    ),
    "a rename with formerly": (
        [on("CPU", "Meta", "Autograd")],
        [on("CPU", "Meta", "Autograd", schema="g(Tensor x)", formerly="f")],
        {},
    ),
    "a rename with formerly that loses a backend": (
        [on("CPU", "CUDA")],
        [on("CPU", schema="g(Tensor x)", formerly="f")],
        {"dispatch-key-removed": ALL},
    ),
    "a former name dropped": (
        [op("f.a(Tensor x)", formerly="f")],
        [op("f.a(Tensor x)")],
        {"overload-removed": BY_NAME},
    ),
    "a method dropped": (
        [op("f(Tensor self)", variants="function, method")],
        [op("f(Tensor self)")],
        {"python-name-changed": {"python"}},
    ),
    "a method added": (
        [op("f(Tensor self)")],
        [op("f(Tensor self)", variants="function, method")],
        {},
    ),
    "an overload that joins another's module": (
        [op("f.a(Tensor x, *, int k=0)", python_module="nn"), op("f.b(Tensor x)")],
        [op("f.a(Tensor x, *, int k=0)"), op("f.b(Tensor x)")],
        {"python-name-changed": {"python"}, "call-captured": {"python"}},
    ),
    "overloads reordered harmlessly": (
        [op("f.a(Tensor x, int k)"), op("f.b(Tensor x, str k)")],
        [op("f.b(Tensor x, str k)"), op("f.a(Tensor x, int k)")],
        {},
    ),
    "an earlier overload given a default": (
        [op("f.a(Tensor x, int k)"), op("f.b(Tensor x)")],
        [op("f.a(Tensor x, int k=0)"), op("f.b(Tensor x)")],
        {"call-captured": {"python", "torchscript"}},
    ),
    "an out form ahead of an overload of the same types": (
        [op(), op("f.pair(Tensor x, Tensor y)")],
        [op(autogen="f.out"), op("f.pair(Tensor x, Tensor y)")],
        {"call-captured": {"torchscript"}},
    ),
    "a widening behind an overload that takes the new values": (
        [
            op("f.a(Tensor x, str k)"),
            op("f.b(Tensor x, Tensor? k)"),
            op("f.c(Tensor x, int k)"),
        ],
        [
            op("f.a(Tensor x, str k)"),
            op("f.b(Tensor x, Tensor? k)"),
            op("f.c(Tensor x, int? k)"),
        ],
        {},
    ),
    "the old signature kept under another name": (
        [op("f(Tensor x, int k)")],
        [op("f(Tensor x, str mode, int k)"), op("f.legacy(Tensor x, int k)")],
        {"argument-added": BY_NAME},
    ),
    "an overload replaced by one with another default": (
        [op("f.a(Tensor x, int k=1)")],
        [op("f.b(Tensor x, int k=2)")],
        {"overload-removed": ALL},
    ),
    "a Scalar default that becomes a float": (
        [op("f(Tensor x, Scalar k=1)")],
        [op("f(Tensor x, Scalar k=1.0)")],
        {"default-changed": ALL},
    ),
    "a default that is repeated": (
        [op("f(Tensor x, int k=1)")],
        [op("f(Tensor x, int[2] k=1)")],
        {},
    ),
    "a list whose length the wrapper now checks": (
        [op("f(Tensor x, int[] k)", **STRUCTURED)],
        [op("f(Tensor x, int[2] k)", **STRUCTURED)],
        {"argument-type-changed": ALL},
    ),
    "a lone number that only the generated function and TorchScript took": (
        [op("f(Tensor x, SymInt[2] k)")],
        [op("f(Tensor x, SymInt[] k)")],
        {"argument-type-changed": {"python", "torchscript"}},
    ),
    "a return that may now be None": (
        [op()],
        [op("f(Tensor x) -> Tensor?")],
        {"returns-changed": ALL},
    ),
    "a return that is now never None": ([op("f(Tensor x) -> Tensor?")], [op()], {}),
    "a deprecation that comes with the removal's release": (
        [op(), op("g(Tensor x)")],
        [op(deprecated="Use g.")],
        {"operator-removed": ALL},
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change(name, breaks):
    old, new, expected = CHANGES[name]
    assert breaks(old, new) == expected


PAIR = "f(Tensor x, Tensor y)"
COMPOSITE = "CompositeExplicitAutograd"


@pytest.mark.parametrize(
    ("entry", "refused"),
    [
        (on("CUDA", schema=PAIR, autogen="f.out", formerly="g"), ["f", "f.out", "g"]),
        (on("CUDA", schema="f(Tensor[] xs)"), ["f"]),
        (on("CUDA", schema="f(Tensor x, Tensor? y=None)"), ["f"]),
        (on(COMPOSITE, schema=PAIR, structured=True), ["f"]),
        (on(COMPOSITE, schema=PAIR), []),
        (on("CPU", schema=PAIR, structured=True), []),
        (on("CUDA", autogen="f.out"), []),
        (on("CUDA", autogen="f.out", structured=True), []),
    ],
)
def test_a_device_check_breaks_the_calls_that_could_mix_devices(
    entry, refused, compare
):
    unchecked = entry | {"device_check": "NoCheck"}
    found = [(f["rule"], f["operator"]) for f in compare([unchecked], [entry]).findings]
    assert found == [("device-check-added", name) for name in refused]
    assert compare([entry], [unchecked]).findings == []
    assert len(compare([entry], [unchecked], "--forward").findings) == len(refused)


@pytest.mark.parametrize(
    ("key", "old", "new", "expected"),
    [
        ("QuantizedCPU", ["x"], ["x", "y"], {"quantized-added": ALL}),
        ("QuantizedCPU", ["x", "y"], ["x"], {}),
        ("QuantizedCPU", [], ["x", "y"], {}),
        (COMPOSITE, [], ["x"], {"quantized-added": ALL}),
    ],
)
def test_a_change_of_the_quantized_arguments(key, old, new, expected, breaks):
    entry = on(key, schema=PAIR, structured=True)
    before, after = ([entry | {"quantized": names}] for names in (old, new))
    assert breaks(before, after) == expected


def test_a_derived_form_loses_the_backends_of_its_source(compare):
    old, new = [on("CPU", "CUDA", autogen="f.out")], [on("CPU", autogen="f.out")]
    assert [found["operator"] for found in compare(old, new).findings] == ["f", "f.out"]


def test_the_suggested_formerly_mends_a_renamed_form(compare):
    old, new = on("CPU", autogen="f.out"), on("CPU", autogen="f.x_out")
    (found,) = compare([old], [new]).findings
    assert "`formerly: {f.out: f.x_out}`" in found["help"]
    assert compare([old], [new | {"formerly": {"f.out": "f.x_out"}}]).findings == []


FORWARD_CHANGES = {
    "an operator removed": ([op(), op("g(Tensor x)")], [op()], {}),
    "an operator added": ([op()], [op(), op("g(Tensor x)")], {"forward-missing": SAVED}),
    "an overload renamed": ([op()], [op("f.a(Tensor x)")], {"forward-missing": {"export"}}),
    "an argument renamed": ([op()], [op("f(Tensor y)")], {"forward-differs": {"export"}}),
    "required arguments swapped": (
        [op("f(Tensor x, int a, int b)")],
        [op("f(Tensor x, int b, int a)")],
        {"forward-differs": {"torchscript"}},
    ),
    "a default added": (
        [op("f(Tensor x, int k)")],
        [op("f(Tensor x, int k=1)")],
        {"forward-differs": SAVED},
    ),
    "a default removed": ([op("f(Tensor x, int k=1)")], [op("f(Tensor x, int k)")], {}),
    "a type narrowed": ([op("f(Tensor x, int? k)")], [op("f(Tensor x, int k)")], {}),
    "a list that is saved whole": (
        [op("f(Tensor x, int[] k)")],
        [op("f(Tensor x, int[2] k)")],
        {},
    ),
    "a fake added": ([on("CPU")], [on("CPU", "Meta")], {}),
    "a module changed": ([op()], [op(python_module="nn")], {}),
}  # fmt: skip


@pytest.mark.parametrize("name", FORWARD_CHANGES)
def test_a_change_seen_forward(name, breaks):
    old, new, expected = FORWARD_CHANGES[name]
    assert breaks(old, new, "--forward") == expected


def test_a_thousand_overloads_of_one_name(compare):
    """Quadratic or exponential work here would not finish."""
    choices = itertools.product(("str", "int"), repeat=10)
    old = [
        f"f.o{number}({', '.join(f'{type} a{i}' for i, type in enumerate(types))}) -> ()"
        for number, types in enumerate(choices)
    ]
    captor = old[-1].replace("f.o1023", "f.captor").replace("int", "SymInt")
    (found,) = compare(old, [captor, *reversed(old)]).findings
    assert (found["rule"], found["operator"]) == ("call-captured", "f.o1023")


@pytest.mark.parametrize(
    ("old", "new", "is_safe"),
    [
        ("defined(A)", "defined(A) || defined(B)", True),
        ("defined(A) || defined(B)", "defined(A)", False),
        ("defined A && !defined(B)", "(defined (A))", True),
        ("A && (B || C)", "A && B || C && A", True),
        ("A", "defined(A)", True),
        ("defined(A)", "A", False),
        ("V >= 12000", "V > 11079 || ROCM", True),
        ("V >= 12000", "V > 12000", False),
        ("!(V < 3)", "V != 2", True),
        ("!A == 2", "!(A == 2)", False),
        ("A ? B : C || D", "(A ? B : C) || D", False),
        ("AT_LEAST(1, 2) && A", "AT_LEAST(1,2)", True),
        ("AT_LEAST(1, 2)", "AT_LEAST(1, 3)", False),
    ],
)
def test_a_condition_may_widen(old, new, is_safe, breaks):
    found = breaks([on("CPU", when=old)], [on("CPU", when=new)])
    assert found == ({} if is_safe else {"condition-changed": ALL})


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[]", "- class: T(int n)", {"forward-missing": SAVED}),
        ("- class: T(int n)", "- class: T(int n, int k=1)", {"forward-differs": SAVED}),
        ("- class: T(int n, int k=1)", "- class: T(int n)", {}),
        ("- class: T(int n)", "[]", {}),
    ],
)
def test_a_class_seen_forward(old, new, expected, breaks):
    assert breaks(old, new, "--forward") == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([op()], [on("CompositeImplicitAutograd", "CPU")]),
        ([op()], [op("f.dims(Tensor x, int[]? dim=None)"), op()]),
    ],
)
def test_pytorchs_yaml_decides_neither_gradients_nor_order(old, new, breaks):
    assert set(breaks(old, new)) in ({"gradient-removed"}, {"call-captured"})
    assert breaks(old, new, "--namespace", "aten") == {"not-compared": set()}
