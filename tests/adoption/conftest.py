from dataclasses import dataclass

import pytest
import yaml


@dataclass
class Imported:
    code: int
    text: str
    err: str
    entries: dict
    """By `name.overload`, with the namespace where the YAML has one."""

    def said(self, severity):
        mark = f": {severity}: "
        return [line for line in self.err.splitlines() if mark in line]


@pytest.fixture
def imported(project):
    """Runs `opsmith import`, and checks that its YAML can be used as it is."""

    def run(*arguments, cpp=None):
        if cpp is not None:
            arguments = project.write("ops.cpp", cpp), *arguments
        outcome = project.run("import", *arguments)
        assert outcome.code != 2, outcome.err
        linted = project.run("lint", yaml=outcome.out.encode())
        assert linted.code == 0, linted.out
        entries = {e["func"].partition("(")[0]: e for e in yaml.safe_load(outcome.out)}
        result = Imported(outcome.code, outcome.out, outcome.err, entries)
        lost = len(result.said("error"))
        assert outcome.out.count("# Not imported: ") == lost
        assert outcome.code == bool(lost)
        return result

    return run
