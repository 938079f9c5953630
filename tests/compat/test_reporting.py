"""Waivers, `--consumers`, the output formats and the pre-commit hooks."""

import datetime
import re
import shlex

import pytest
import yaml

from opsmith.compat.waivers import waive
from opsmith.settings import find_settings
from support.paths import ROOT

F = "- func: f(Tensor x, int k=2) -> Tensor\n"
CHANGED = F.replace("k=2", "k=5")


def waiver(rule="default-changed", operator="f", more=""):
    return (
        f'[[tool.opsmith.waivers]]\nrule = "{rule}"\noperator = "{operator}"\n'
        f'reason = "2 was a mistake."\n{more}\n'
    )


@pytest.fixture
def settings(project):
    def write(*waivers):
        head = '[tool.opsmith]\nnamespace = "demo"\n'
        project.write("pyproject.toml", head + "".join(waivers))

    return write


def rules(outcome):
    return [found["rule"] for found in outcome.findings]


@pytest.mark.parametrize("operator", ["f", "demo::f", "f.default", "f.*"])
def test_a_waiver_accepts_its_break(operator, settings, compare):
    settings(waiver(operator=operator, more="expires = 9999-01-01"))
    outcome = compare(F, CHANGED, format="text")
    assert outcome.code == 0
    assert outcome.out == (
        "waived[default-changed]: `f`: 2 was a mistake.\nno breaking changes, 1 waived\n"
    )


def test_a_waiver_of_something_else_accepts_nothing(settings, compare):
    settings(waiver(rule="default-removed"), waiver(operator="f.out"))
    outcome = compare(F, CHANGED)
    assert outcome.code == 1
    assert rules(outcome) == ["default-changed", "waiver-unused", "waiver-unused"]
    places = [(found["file"], found["line"]) for found in outcome.findings[1:]]
    assert places == [("pyproject.toml", 3), ("pyproject.toml", 8)]


def test_an_expired_waiver_accepts_nothing(settings, compare):
    settings(waiver(more='expires = "2020-01-31"'))
    outcome = compare(F, CHANGED)
    assert (outcome.code, rules(outcome)) == (1, ["default-changed", "waiver-expired"])


def test_a_waiver_holds_through_its_last_day(settings, project):
    settings(waiver(more="expires = 2030-01-31"))
    waivers = find_settings(project.folder).waivers
    last, after = (
        waive([], waivers, "demo", today).findings[0].rule.name
        for today in (datetime.date(2030, 1, 31), datetime.date(2030, 2, 1))
    )
    assert (last, after) == ("waiver-unused", "waiver-expired")


def test_a_waiver_is_not_unused_for_being_out_of_this_run(settings, compare):
    settings(waiver(), waiver(rule="forward-differs"))
    assert compare(F, CHANGED).findings == []
    assert compare(F, CHANGED, "--forward").findings == []
    settings(waiver(rule="argument-type-changed"))
    assert compare(F, F.replace("int", "float"), "--consumers", "python").findings == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (waiver(rule="default-change"), "did you mean `default-changed`?"),
        (waiver(rule="unknown-key"), "not a rule that can be waived"),
        (waiver(more="expire = 2030-01-01"), "did you mean `expires`?"),
        (waiver(more='expires = "soon"'), "`expires` must be a date"),
        (waiver().replace("2 was a mistake.", " "), "`reason` must be text"),
        (waiver().replace("reason", "# reason"), "a waiver needs `reason`"),
        ('waivers = ["f"]', "must be a list of tables"),
    ],
)
def test_a_bad_waiver_is_refused(text, cause, settings, compare):
    settings(text)
    outcome = compare(F, CHANGED)
    assert outcome.code == 2
    assert cause in outcome.err


def test_only_the_chosen_consumers_count(compare):
    renamed = F.replace("f(", "f.a(")
    assert compare(F, renamed, "--consumers", "python,torchscript").code == 0
    outcome = compare(F, renamed, "--consumers", "export", "--consumers", "python")
    assert (outcome.code, outcome.findings[0]["breaks"]) == (1, ["export"])


@pytest.mark.parametrize(
    "flags", [("--consumers", "pyton"), ("--consumers", ""), ("--consumers", "python", "--forward")]
)  # fmt: skip
def test_consumers_that_could_not_be_checked_are_refused(flags, compare):
    outcome = compare(F, CHANGED, *flags)
    assert (outcome.code, outcome.out) == (2, "")


MESSAGE = "`k` of `f` defaults to `5`, not `2`"
HELP = "keep `=2`, and let callers ask for the new value"
WHO = "python, overload, export, torchscript (silently)"
CALL = "torch.ops.demo.f.default(x)"
PRINTED = {
    "text": f"native_functions.yaml:1:21: error[default-changed]: {MESSAGE}\n"
    f"  breaks: {WHO}\n  call: {CALL}\n  help: {HELP}\n\n1 breaking change\n",
    "github": "::error file=native_functions.yaml,line=1,col=21,title=default-changed::"
    f"{MESSAGE}%0Abreaks: {WHO}%0Acall: {CALL}%0Ahelp: {HELP}\n",
    "markdown": "### Operator compatibility: 1 breaking change\n\n"
    f"- **error** `default-changed` at `native_functions.yaml:1:21`: {MESSAGE}\n"
    f"  - Breaks: {WHO}\n  - Call: `{CALL}`\n  - Help: {HELP}\n",
}


@pytest.mark.parametrize("format", PRINTED)
def test_what_is_printed(format, compare):
    assert compare(F, CHANGED, format=format).out == PRINTED[format]


@pytest.mark.parametrize("format", PRINTED)
def test_a_class_has_no_call_to_show(format, compare):
    printed = compare("- class: T(int n)", "[]", format=format).out.lower()
    assert "breaks: python" in printed
    assert "call:" not in printed


def test_the_json_form(compare):
    assert compare(F, CHANGED).findings == [
        {
            "rule": "default-changed",
            "severity": "error",
            "operator": "f",
            "file": "native_functions.yaml",
            "line": 1,
            "column": 21,
            "breaks": ["python", "overload", "export", "torchscript"],
            "silent": True,
            "call": CALL,
            "message": MESSAGE,
            "help": HELP,
        }
    ]


@pytest.mark.parametrize(
    "text", ["<b>@team</b>", "`<b>@team</b>`", "a` <b>@team", "\x1b[2J\r::error::@team%0A"]
)  # fmt: skip
def test_text_from_a_file_stays_text(text, compare):
    old, new = ([f"f(Tensor x, str mode='{each}') -> Tensor"] for each in (text, "b"))
    printed = {format: compare(old, new, format=format).out for format in PRINTED}
    assert text in compare(old, new).findings[0]["message"]
    for format, out in printed.items():
        assert "@team" in out
        assert out.replace("\n", "").isprintable()
        assert out.count("\n") == PRINTED[format].count("\n")
    assert printed["github"].count("%0A") == PRINTED["github"].count("%0A")
    prose = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", printed["markdown"])
    assert not set(prose) & set("<@`")


def test_the_pre_commit_hooks_run(project):
    project.write("HEAD", F)  # A file stands in for the ref.
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    codes = {}
    for hook in hooks:
        program, *arguments = shlex.split(hook["entry"]) + hook.get("args", [])
        assert (program, hook["pass_filenames"]) == ("opsmith", False)
        assert hook["always_run"]  # or a commit that only deletes a YAML would pass
        codes[hook["id"]] = project.run(*arguments, yaml=CHANGED).code
    assert codes == {"opsmith-lint": 0, "opsmith-compat": 1}


def test_release_notes_are_grouped_by_operator_and_list_additions(compare):
    old = """
        - func: f(Tensor x, int k=2) -> Tensor
        - func: g(Tensor x) -> Tensor
          dispatch: {CPU: g_cpu}
        - func: f.named(Tensor x, str mode) -> Tensor
    """
    new = """
        - func: f(Tensor x, int k=5) -> Tensor
        - func: g(Tensor x, int n=1) -> Tensor
          dispatch: {CPU: g_cpu, CUDA: g_cuda}
        - func: h(Tensor x) -> Tensor
        - func: g.listed(Tensor x, str mode) -> Tensor
        - class: T(int n)
    """
    outcome = compare(old, new, format="release")
    head, breaking, added = outcome.out.split("\n### ")
    assert (outcome.code, head) == (1, "## Operators: 2 breaking changes\n")
    assert breaking.startswith(f"Breaking\n\n- `f`\n  - {MESSAGE}. Breaks: {WHO}\n  - ")
    assert "`f.named` is gone" in breaking.splitlines()[-1]
    assert added.splitlines()[2:] == [
        *("- `T`", "  - new class `T`"),
        *("- `g`", "  - `g` takes `int n=1`", "  - `g` has a kernel for `CUDA`"),
        *("  - new overload `g.listed`", "- `h`", "  - new operator `h`"),
    ]
