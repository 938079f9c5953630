"""Changes to what a rule or a formula says of an operator's results."""

import pytest

CHANGED, MAYBE = ["result-changed"], ["result-may-differ"]
LIKE_X = "return x.new_empty(x.shape)"
AS_HALF = "return x.new_empty(x.shape, dtype=torch.half)"
GROWING = (
    "sizes = []\nfor n in x.shape:\n    sizes.append({})\nreturn x.new_empty(sizes)"
)
SUMMING = (
    "a = 0\nb = 0\nfor n in x.shape:\n    a += n\n    b += a\nreturn x.new_empty({})"
)
BRANCHING = "n = 1\nif {}:\n    n = 2\nreturn x.new_empty(n)"
EARLY = "if {}:\n    return y.new_empty(1)\nreturn y.new_empty(2, dtype={})"


def library(rule, helpers="A = 1", **keys):
    entry = {"func": "f(Tensor x, Tensor y) -> Tensor", "dispatch": {"CPU": "kernel"}}
    return [{"def": helpers}, entry | {"meta": rule, "autogen": "f.out"} | keys]


def pointwise(formula, arguments="", helpers="A = 1"):
    entry = {"func": f"f(Tensor x{arguments}) -> Tensor", "pointwise": formula}
    return [{"def": helpers}, entry | {"autogen": "f.out, f.plain"}]


def rules(outcome):
    assert outcome.code != 2, outcome.err
    assert {found["operator"] for found in outcome.findings} <= {"f"}
    found = [found["rule"] for found in outcome.findings]
    assert outcome.code == any(rule not in (*MAYBE, "not-compared") for rule in found)
    return found


@pytest.mark.parametrize("keys", [{}, {"structured": False}])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (LIKE_X, AS_HALF, CHANGED),
        (AS_HALF, LIKE_X, CHANGED),
        (LIKE_X, "return y.new_empty(x.shape)", CHANGED),
        (AS_HALF, "t = torch.int8\nreturn torch.empty_like(x, dtype=t)", CHANGED),
        (AS_HALF, AS_HALF.replace("half", "float16"), []),
        ("assert x.dtype == torch.half\n" + LIKE_X, AS_HALF, MAYBE),
        (LIKE_X, "return x.new_empty(y.shape)", MAYBE),
        (LIKE_X, "sizes = x.shape\nreturn x.new_empty(sizes, dtype=x.dtype)", []),
        (LIKE_X, "assert x.dim() == 2\n" + LIKE_X, MAYBE),
        (LIKE_X, "if x.dim() == 2:\n    raise ValueError('no')\n" + LIKE_X, MAYBE),
        ("if x.dim() == 2:\n    raise ValueError('no')\n" + LIKE_X, LIKE_X, []),
        ("assert x.dim(), 'a'\n" + LIKE_X, "assert x.dim(), 'b'\n" + LIKE_X, []),
        (GROWING.format("n"), GROWING.format("n").replace("sizes", "all_of"), []),
        (GROWING.format("n"), GROWING.format("2 * n"), MAYBE),
        (SUMMING.format("a"), SUMMING.format("b"), MAYBE),
        (BRANCHING.format("x.dim() > 1"), BRANCHING.format("x.dim() > 2"), MAYBE),
        (EARLY.format("x.dim()", "y.dtype"), EARLY.format("y.dim()", "y.dtype"), MAYBE),
        (EARLY.format("x.dim()", "y.dtype"), EARLY.format("x.dim()", "x.dtype"), MAYBE),
    ],
)
def test_a_changed_rule(old, new, expected, keys, compare):
    assert rules(compare(library(old, **keys), library(new, **keys))) == expected


def test_helpers_count_by_what_they_do(compare):
    same = "def like(t):\n    return t.new_empty(t.shape)"
    other = same.replace("t.shape", "t.shape, dtype=torch.int8")
    before = library("return like(x)", same)
    assert rules(compare(library(LIKE_X), before)) == []
    (found,) = compare(before, library("return like(x)", other)).findings
    assert "the dtype `torch.int8`, not `x.dtype`" in found["message"]
    assert found["silent"]


def test_a_former_name_has_the_rule_of_the_new_one(compare):
    renamed = {"func": "g(Tensor x, Tensor y) -> Tensor", "autogen": "g.out"}
    renamed["formerly"] = {"f": "g", "f.out": "g.out"}
    assert rules(compare(library(LIKE_X), library(LIKE_X, **renamed))) == []
    assert rules(compare(library(LIKE_X), library(AS_HALF, **renamed))) == CHANGED


def test_a_changed_quantizer(compare):
    keys = {"dispatch": {"QuantizedCPU": "kernel"}, "quantized": ["x", "y"]}
    old, new = (library(LIKE_X, **keys, quantizer=f"like({t})") for t in "xy")
    assert rules(compare(old, new)) == MAYBE


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (pointwise("tanh(x)"), pointwise("exp(x)"), CHANGED),
        (pointwise("max(x, 0)"), pointwise("min(max(x, 0), 6)"), CHANGED),
        (pointwise("x * A"), pointwise("x * A", helpers="A = 2"), CHANGED),
        (
            pointwise("x if on else 0", ", bool on"),
            pointwise("x", ", bool on"),
            CHANGED,
        ),
        (pointwise("x * 2"), pointwise("x * k", ", int k=3"), CHANGED),
        (pointwise("x * 2"), pointwise("x * k", ", int k=2"), MAYBE),
        (pointwise("sigmoid(x)"), pointwise("(1 + tanh(x / 2)) / 2"), MAYBE),
        (pointwise("abs(x)"), pointwise("-x if not 0 <= x < math.inf else x"), MAYBE),
        (pointwise("tanh(x)"), pointwise("(tanh( x ))"), []),
    ],
)
def test_a_changed_formula(old, new, expected, compare):
    assert rules(compare(old, new)) == expected


def test_a_formulas_finding_shows_where_it_differs(compare):
    (found,) = compare(pointwise("x * 0 + 1"), pointwise("x * 0 + 2")).findings
    assert "`f` now gives `2`, not `1`, at `x=" in found["message"]


def test_saved_programs_meet_the_change_too(compare):
    outcome = compare(pointwise("tanh(x)"), pointwise("exp(x)"), "--forward")
    assert rules(outcome) == ["forward-differs"]


def test_an_older_dialect_keeps_the_rules_that_can_be_read(compare):
    retired = {"use_c10_dispatcher": "full"}
    assert rules(compare(library(LIKE_X, **retired), library(AS_HALF))) == CHANGED
    unreadable = library("return retired_function(x)")
    assert rules(compare(unreadable, library(AS_HALF))) == ["not-compared"]
