"""Explain a rule, or list them all."""

import argparse
import importlib
import inspect
import pkgutil
import textwrap

from opsmith.cli.project import FINE
from opsmith.diagnostics import Failure, Rule, did_you_mean

_REFERENCE_HEAD = """\
# Rules

<!-- Written by `opsmith explain --format markdown`. Edit the rule, not this page. -->

Each finding names its rule, and `opsmith explain RULE` prints the section below.
An error makes a command exit with 1. A warning stops nothing.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", nargs="?", metavar="RULE")
    parser.add_argument("--format", choices=("text", "markdown"), default="text")


def all_rules(package: str = "opsmith") -> dict[str, Rule]:
    """Rules live beside their checks, all over the package."""
    path = importlib.import_module(package).__path__
    found = pkgutil.walk_packages(path, f"{package}.")
    modules = (m.name for m in found if m.name != "opsmith.__main__")
    rules = {
        value.name: value
        for module in modules
        for value in vars(importlib.import_module(module)).values()
        if isinstance(value, Rule)
    }
    return dict(sorted(rules.items()))


def _as_text(rule: Rule) -> str:
    parts = f"{rule.name} ({rule.severity.value})", inspect.cleandoc(rule.explanation)
    return "\n\n".join((*parts, "For example:", textwrap.indent(rule.example, "    ")))


def _as_markdown(rule: Rule) -> str:
    explanation = (
        f"*{rule.severity.value.title()}.* {inspect.cleandoc(rule.explanation)}"
    )
    language = "toml" if rule.example.startswith("[[") else "yaml"
    return f"## {rule.name}\n\n{explanation}\n\n```{language}\n{rule.example}\n```"


def run(arguments: argparse.Namespace) -> int:
    rules, is_markdown = all_rules(), arguments.format == "markdown"
    if arguments.rule is not None:
        if arguments.rule not in rules:
            help = did_you_mean(arguments.rule, rules, "`opsmith explain` lists them")
            raise Failure(f"no rule is named `{arguments.rule}`", help)
        print((_as_markdown if is_markdown else _as_text)(rules[arguments.rule]))
    elif is_markdown:
        print(_REFERENCE_HEAD, "\n\n".join(map(_as_markdown, rules.values())), sep="\n")
    else:
        width = max(map(len, rules))
        for name, rule in rules.items():
            summary = " ".join(rule.explanation.partition("\n\n")[0].split())
            print(f"{name:{width}}  {summary}")
    return FINE
