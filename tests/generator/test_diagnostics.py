"""Mistakes: where they are reported, and with what remedy."""

import json
import random
import re
import subprocess
import sys
import textwrap

import pytest

from opsmith.cli.explain import all_rules
from support.paths import ROOT

F = "- func: f(Tensor self) -> Tensor\n"
RULE = "  meta: return torch.empty_like(self)\n"
LINT_RULES = sorted(all_rules().keys() - all_rules("opsmith.compat").keys())


def marked(text, finding):
    """The source from the reported column on."""
    return text.split("\n")[finding["line"] - 1][finding["column"] - 1 :]


def test_all_mistakes_are_shown_in_one_run(project):
    outcome = project.run(
        "generate",
        yaml="""
        - func: scale(Tensr self, double by) -> Tensor
          dispach:
            CPU: scale_cpu

        - func: grow(Tensor self, int? n) -> Tensor
          meta: |
            size = self.size(0) + n
            return self.new_emtpy(2)
          dispatch:
            CPU, Cuda: grow
        """,
    )
    assert (outcome.code, outcome.out) == (1, "")
    assert outcome.err == textwrap.dedent("""\
        native_functions.yaml:1:15: error[unknown-type]: unknown type `Tensr`
         1 | - func: scale(Tensr self, double by) -> Tensor
           |               ^^^^^
          help: did you mean `Tensor`?

        native_functions.yaml:1:27: error[unknown-type]: unknown type `double`
         1 | - func: scale(Tensr self, double by) -> Tensor
           |                           ^^^^^^
          help: a schema spells it `float`

        native_functions.yaml:2:3: error[unknown-key]: unknown key `dispach`
         2 |   dispach:
           |   ^^^^^^^
          help: did you mean `dispatch`?

        native_functions.yaml:7:12: error[meta-type]: cannot add `int` and `int | None`
         7 |     size = self.size(0) + n
           |            ^^^^^^^^^^^^^^^^
          help: test the optional with `is not None` first

        native_functions.yaml:8:12: error[meta-unsupported]: `new_emtpy` is not supported here
         8 |     return self.new_emtpy(2)
           |            ^^^^^^^^^^^^^^
          help: did you mean `new_empty`?

        native_functions.yaml:10:10: error[bad-dispatch]: unknown dispatch key `Cuda`
         10 |     CPU, Cuda: grow
            |          ^^^^
          help: did you mean `CUDA`?

        """)
    assert not (project.folder / "generated").exists()


@pytest.mark.parametrize("name", LINT_RULES)
def test_each_rules_example_breaks_that_rule_alone(project, name):
    rule = all_rules()[name]
    settings = "".join(re.findall(r"^# (\w+ = .*\n)", rule.example))
    project.write("pyproject.toml", f'[tool.opsmith]\nnamespace = "demo"\n{settings}')
    assert {finding["rule"] for finding in project.lint(rule.example)} == {name}
    assert project.run("lint").code == (rule.severity.value == "error")
    assert rule.example.split("\n")[0] in project.run("explain", name).out


@pytest.mark.parametrize(
    ("text", "rule", "place", "words"),
    [
        ("- func: f(Tensor self)", "schema-syntax", "", "-> ()"),
        ("- func: f(Tensor in) -> ()", "schema-syntax", "in)", "keyword"),
        ("- func: f(Tensor x,) -> ()", "schema-syntax", ")", "a type"),
        ("- func: f.default() -> ()", "schema-syntax", "default", "reserves"),
        ("- func: f(Tensor\xa0x) -> ()", "schema-syntax", "\xa0", "NO-BREAK SPACE"),
        ("- func: f() -> void", "unknown-type", "void", "`()`"),
        ("- func: f(Optional[Tensor] x) -> ()", "unknown-type", "Optional", "`T?`"),
        ("- func: f(int[] x=None) -> ()", "bad-default", "None", "`int[]?`"),
        ("- class: C(Tensor x=None)", "bad-default", "None", "`Tensor?`"),
        ("- func: f(bool x=true) -> ()", "bad-default", "true", "`True`"),
        ("- func: f(int x, int x) -> ()", "bad-argument", "int x)", "two arguments"),
        (
            '- func: "f(str s=\\"é\\", *, Tensr x) -> ()"',
            "unknown-type",
            "Tensr",
            "`Tensor`",
        ),
        (
            "- func: > # Tensr\n    f(Tensor a,\n      Tensr b) -> ()",
            "unknown-type",
            "Tensr b",
            "`Tensor`",
        ),
        (
            "- func: f(Tensor a,\n    Tensr b) -> ()",
            "unknown-type",
            "Tensr b",
            "`Tensor`",
        ),
        ("- Func: f() -> ()", "unknown-key", "Func", "`func`"),
        ("- doc: Nothing else.", "bad-value", "doc", "no `func`"),
        (F + "  CPU: f_cpu", "unknown-key", "CPU", "under `dispatch:`"),
        (F + "  dispatch: f_cpu", "bad-value", "f_cpu", "a mapping"),
        (F + "  dispatch: {CPU: f();}", "bad-dispatch", "f();", "C++ function"),
        (
            F + "  dispatch:\n    CPU: a\n    CUDA, CPU: b",
            "bad-dispatch",
            "CPU: b",
            "already",
        ),
        (F + "  variants: function, methods", "bad-value", "methods", "`method`"),
        (F + "  python_module: ../up", "bad-value", "../up", "submodule"),
        (F + "  autogen: f.out, g.out", "bad-autogen", "g.out", "`f.out`"),
        (F + "  autogen: f.plain", "bad-autogen", "f.plain", "no `quantized:`"),
        (F + "  autogen: f.out, f.out", "duplicate-operator", "f.out", "already"),
        (F + "  quantized: [self]", "bad-quantization", "quantized", "add `meta`"),
        (
            F + RULE + "  quantized: [slef]\n  autogen: f.plain",
            "bad-quantization",
            "slef",
            "`self`",
        ),
        (
            F + RULE + "  quantized: [self]\n  dispatch: {CPU: f}",
            "bad-quantization",
            "f}",
            "`QuantizedCPU`",
        ),
        (
            F + RULE + "  quantizer: per_tensor(self)",
            "bad-quantization",
            "per_tensor",
            "(scale, zero_point)",
        ),
        (F + RULE + "  dispatch: {Meta: f}", "bad-fake", "meta:", "already"),
        (F + RULE + "  fake: a:b", "bad-fake", "fake", "the meta function"),
        (F + "  fake: a:b", "bad-fake", "fake", "without `dispatch`"),
        (F + "  fake: a.b", "bad-value", "a.b", "module:function"),
        (
            "- func: f(Tensor x) -> int\n  meta: pass\n  structured: False\n  dispatch: {}",
            "bad-fake",
            "int",
            "`fake:",
        ),
        (
            F
            + "  meta: return self.new_empty(torch.library.get_ctx().new_dynamic_size())",
            "meta-unsupported",
            "torch.library",
            "`structured: False`",
        ),
        (
            F + "  pointwise: self\n" + RULE,
            "bad-pointwise",
            "meta",
            "already stands for",
        ),
        (
            "- func: f(Tensor x, float scale) -> Tensor\n  pointwise: x",
            "bad-pointwise",
            "f(",
            "both parameters",
        ),
        (
            "- func: f(int n) -> Tensor\n  pointwise: n",
            "bad-pointwise",
            "f(",
            "no tensor",
        ),
        (
            F + "  pointwise: 1 + sigmod(self)",
            "meta-unsupported",
            "sigmod",
            "`sigmoid`",
        ),
        (
            F + "  pointwise: torch.exp(self)",
            "meta-unsupported",
            "torch.exp",
            "without `torch.`",
        ),
        (
            F + "  pointwise: self\n  dispatch: {CUDA: k}",
            "bad-quantization",
            "k}",
            "`QuantizedCUDA`",
        ),
        (
            F + "  pointwise: self if f'{self}' else 0",
            "meta-unsupported",
            "f'",
            "single numbers",
        ),
        (F + "  pointwise: self // 2", "meta-unsupported", "self //", "+ - * / **"),
        (F + "  pointwise: self ** 0.5", "meta-unsupported", "0.5", "`sqrt`"),
        (
            F + "  pointwise: max([self, 1])",
            "meta-unsupported",
            "[self",
            "single numbers",
        ),
        (F + "  pointwise: self.shape", "meta-type", "self.shape", "`float` has no"),
        (F + "  pointwise: self * scale", "meta-type", "scale", "the result"),
        (
            F + "  pointwise: return self",
            "meta-unsupported",
            "return",
            "one expression",
        ),
        (
            F + "  structured_delegate: f.out",
            "bad-structured",
            "f.out",
            "no structured",
        ),
        (
            F + RULE + "- func: g(Tensor x) -> Tensor\n  structured_delegate: f",
            "bad-structured",
            "f",
            "same inputs",
        ),
        (
            "- func: f(int from, int from_) -> ()",
            "name-collision",
            "int from,",
            "`from_`",
        ),
        ("- func: torch() -> ()", "name-collision", "torch", "needs the name"),
        (
            "- func: a() -> int\n  dispatch: {CPU: k}\n- func: b() -> float\n  dispatch: {CPU: k}",
            "kernel-conflict",
            "k}",
            "returns",
        ),
        ("", "bad-file", "", "empty"),
        ("- f(Tensor self) -> Tensor", "bad-file", "f(", "- func:"),
        (F + "\tdoc: x", "yaml-syntax", "\t", "a tab"),
        ("```yaml\n" + F + "```", "yaml-syntax", "```", "code fence"),
        (
            F + "<<<<<<< HEAD\n  doc: a\n=======\n",
            "yaml-syntax",
            "<<<",
            "merge conflict",
        ),
        (F + "  doc: Note: this", "yaml-syntax", ": this", "in quotes"),
        (F + "  doc: \x01", "yaml-syntax", "\x01", "U+0001"),
        (F + "  doc: *nowhere", "yaml-syntax", "*nowhere", "refers to nothing"),
        ("[" * 100, "over-limit", "[", "nests"),
    ],
)
def test_one_mistake_gives_one_finding(project, text, rule, place, words):
    (finding,) = project.lint(text.encode())
    assert finding["rule"] == rule
    assert marked(text, finding).startswith(place)
    assert words in finding["message"] + finding["help"]


BAD_RULE = "  meta: return nothing\n"
NOT_PYTHON = "  meta: return (\n"
BAD_FORMULA = "  pointwise: nothing\n"
FORMS = "  autogen: f.out, f_, f.plain\n  formerly: {g.out: f.out}\n"


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        (F + BAD_RULE + "  autogen: g.out", "meta-type bad-autogen"),
        (F + BAD_RULE + "  autogen: f.plain", "meta-type bad-autogen"),
        (F + BAD_RULE + "  autogen: f.out, f.out", "meta-type duplicate-operator"),
        (F + BAD_RULE + "  formerly: {g.out: f.out}", "meta-type bad-formerly"),
        (F + BAD_FORMULA + "  autogen: g.out", "meta-type bad-autogen"),
        (F + BAD_FORMULA + "  dispatch: {CPU: k}", "meta-type bad-quantization"),
        (F + NOT_PYTHON + "  autogen: g.out", "meta-syntax bad-autogen"),
        (F + NOT_PYTHON + "  quantized: slef", "meta-syntax bad-quantization"),
        (F + NOT_PYTHON + "  quantizer: like(x)", "meta-syntax bad-quantization"),
        (F + "  structured_delegate: h\n  autogen: g.out", "bad-structured bad-autogen"),
        ("- func: f(Tensor! x) -> Tensor(b!)\n  variants: method", "bad-method bad-alias"),
        ("- class: T(Device d, Scalar s)", "bad-class bad-class"),
        # What only follows from a mistake is not one of its own.
        (F + BAD_RULE + "  quantized: self\n" + FORMS, "meta-type"),
        (F + NOT_PYTHON + "  quantized: self\n" + FORMS, "meta-syntax"),
        (F + BAD_FORMULA + FORMS, "meta-type"),
        (F + "  structured_delegate: h\n" + FORMS, "bad-structured"),
        ("- func: f(Tensor self) -> int\n  autogen: f.out\n  formerly: {g: f.out}", "bad-autogen"),
        ("- func: f(Tensor x) -> Tensor\n  variants: method\n  autogen: f_", "bad-method"),
    ],
)  # fmt: skip
def test_each_independent_mistake_of_an_entry_is_found(project, text, rules):
    assert [finding["rule"] for finding in project.lint(text)] == rules.split()


@pytest.mark.parametrize(
    ("body", "place", "words"),
    [
        ("n = 'é' + sizs", "sizs", "`sizes`"),
        ("while True: pass", "while", "`for`"),
        ("for i, n in enumerate(self.shape): pass", "i, n", "`range(len(...))`"),
        ("assert self.is_floating_point()", "self.is", "`.dtype.is_floating_point`"),
        ("n = self.sum()", "self.sum", "not supported"),
        ("n = self + 1", "self + 1", "never its values"),
        ("n = self.dim", "self.dim", "`dim()`"),
        ("n = bias.shape", "bias.shape", "is not None"),
        ("n = torch.flot32", "torch.flot32", "`torch.float32`"),
        ("assert self.shape == sizes", "self.shape ==", "never equals a tuple"),
        ("n = self.shape + [1]", "self.shape +", "`list(...)`"),
        ("sizes[0] = 1", "sizes[0]", "list(sizes)"),
        ("a = [1]\nb = a\nb.append(2)", "b = a", "copy it"),
        ("a = [1]\nfor n in a:\n  a.append(n)", "a:", "copy it"),
        ("if sizes:\n  n = 1\nm = n", "n", "every path"),
        ("n = 1\nfor i in sizes:\n  n = n / 2", "for", "changes the type"),
        ("for i in sizes:\n  n = i\nm = n", "n", "loop is empty"),
        ("g = (n for n in sizes)", "(n for", "list comprehension"),
        ("n = self.shape.numel()", "self.shape.numel", "`math.prod`"),
        ("n = [1, 2.0]", "[1, 2.0]", "one type"),
        ("n = torch.empty(3)", "torch.empty", "`device`"),
        ("n = self.new_empty(3, dtpye=torch.int8)", "dtpye", "`dtype`"),
        ("n = len(1, 2)", "len", "len(list)"),
        ("n = 2**63 + 9223372036854775808", "922", "64-bit"),
        ("raise KeyError('x')", "KeyError", "ValueError"),
        ("return self", "self", "empty_like(self)"),
        ("n = forever(1)", "forever(n)", "recursion"),
        ("n = forever()", "forever()", "it takes (n)"),
        ("n = missing\nm = n + 1\nassert m", "missing", "not defined"),
    ],
)
def test_a_mistake_inside_a_rule(project, body, place, words):
    block = textwrap.indent(f"{body}\nreturn torch.empty_like(self)", "    ")
    text = (
        '- def: "def forever(n): return forever(n)"\n'
        f"- func: f(Tensor self, int[] sizes, Tensor? bias) -> Tensor\n  meta: |\n{block}\n"
    )
    (finding,) = project.lint(text.encode())
    assert marked(text, finding).startswith(place)
    assert words in finding["message"] + finding["help"]


def test_a_key_of_pytorchs_build_is_reported_once(project):
    entries = [
        f"- func: {name}() -> ()\n  manual_cpp_binding: True\n" for name in "abc"
    ]
    outcome = project.run("generate", yaml="".join(entries))
    assert (outcome.code, outcome.err.count("warning[ignored-key]")) == (0, 1)


def test_github_annotations_keep_text_as_text(project):
    outcome = project.run("lint", "--format=github", yaml=F + '  "a%\\n::error::b": 1')
    (line,) = outcome.out.splitlines()
    assert line.startswith(
        "::error file=native_functions.yaml,line=2,col=3,title=unknown-key::"
    )
    assert "`a%25\\n::error::b`" in line


def test_damaged_files_never_give_a_traceback(project):
    generator = random.Random(0)
    texts = [
        file.read_text() for file in sorted(ROOT.glob("tests/generated/zoo/*.yaml"))
    ]
    codes = set()
    for _ in range(300):
        text = generator.choice(texts)
        for _ in range(generator.randint(1, 3)):
            start, other = generator.randrange(len(text)), generator.randrange(
                len(text)
            )
            patch = text[other : other + generator.randint(0, 8)]
            text = text[:start] + patch + text[start + generator.randint(0, 8) :]
        outcome = project.run("lint", "--format=json", yaml=text.encode())
        assert all(found["help"] for found in json.loads(outcome.out)["findings"])
        codes.add(outcome.code)
    assert codes == {0, 1}


def test_the_generator_never_imports_torch(tmp_path):
    program = "import sys; from opsmith.cli import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", program, "generate", "--out", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    assert (tmp_path / "src/ops/add.cpp").exists()
