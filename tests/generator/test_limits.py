"""Small files that would otherwise take a great deal of time or memory."""

import textwrap

import pytest

F = "- func: f(Tensor self, int a) -> Tensor\n"


def block(key, body):
    return f"{key}: |\n{textwrap.indent(body, '    ')}\n"


def rule(body, definitions="pass_ = 0"):
    whole = f"{body}\nreturn torch.empty_like(self)"
    return block("- def", definitions) + F + block("  meta", whole)


def nested(around, times, inside="a"):
    for _ in range(times):
        inside = around.replace("@", inside)
    return inside


def constants(around):
    lines = (f"C{n + 1} = {around.replace('@', f'C{n}')}" for n in range(7))
    return "\n".join(("C0 = 1", *lines))


def aliases(first, width, levels):
    rows = (f"- &a{n + 1} [{', '.join([f'*a{n}'] * width)}]" for n in range(levels))
    return "\n".join((f"- &a0 {first}", *rows))


OVER = {
    "values through aliases": (aliases("x", 9, 12), "1,000,000 values"),
    "text through aliases": (aliases("x" * 90_000, 200, 1), "10,000,000 characters"),
    "nesting": ("[" * 40 + "]" * 40, "32 deep"),
    "one value": (f"{F}  doc: {'x' * 100_001}", "100,000 characters"),
    "items": (f"{F}  tags: {'core, ' * 300}", "256 items"),
    "results": (f"- func: f() -> ({'int, ' * 1024}int)", "1,024 arguments"),
    "a type": (f"- func: f(int{'[]' * 20} x) -> int", "16 deep"),
    "brackets": (rule(f"b = {nested('abs(@)', 70)}"), "64 deep"),
    "a chain": (rule(f"assert {' and '.join(['a > 1'] * 5000)}"), "90 deep"),
    "operands": (rule(f"b = max({'a, ' * 5000})"), "90 deep"),
    "filters": (rule(f"b = [n for n in self.shape {'if a ' * 5000}]"), "90 deep"),
    "repeated values": (rule(f"b = {nested('(@ or 1)', 28)}"), "5,000 parts"),
    "repeated comparisons": (rule(f"b = {nested('(0 < @ < 2)', 28)}"), "5,000 parts"),
    "wide constants": (
        rule("b = C7", constants(f"sum([{'@, ' * 20}])")),
        "5,000 parts",
    ),
    "deep constants": (rule("b = C7", constants(nested("abs(@)", 50, "@"))), "90 deep"),
    "many uses": (
        rule("b = C3\n" * 100, constants(f"sum([{'@, ' * 9}])")),
        "50,000 parts",
    ),
}


@pytest.mark.parametrize("name", OVER)
def test_past_a_limit_there_is_one_error_that_states_it(project, name):
    text, limit = OVER[name]
    (found,) = project.lint(text.encode())
    assert found["rule"] == "over-limit"
    assert limit in found["message"]


def test_a_file_that_is_too_large_is_not_read(project):
    outcome = project.run("lint", yaml=b"#" * (32 << 20) + b"\n[]")
    assert outcome.code == 2
    assert "larger than 32 MiB" in outcome.err


@pytest.mark.parametrize("abi", ["aten", "stable"])
def test_just_within_the_limits_the_output_stays_small(project, abi):
    choice = nested("(self > 1 if @ else self < 0)", 28, "self > 0")
    text = rule(f"assert {' and '.join(['a > 1'] * 85)}\nb = {nested('abs(@)', 58)}")
    text += (
        f"- func: g(Tensor self) -> Tensor\n  pointwise: {choice}\n  autogen: g.plain"
    )
    assert project.run("generate", f"--abi={abi}", yaml=text).code == 0
    assert max(f.stat().st_size for f in project.folder.rglob("*.*")) < 500_000
