"""Runs the command line in a scratch folder, in this process."""

import json
import textwrap
from dataclasses import dataclass

from opsmith.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def findings(self):
        return json.loads(self.out)["findings"]


class Project:
    def __init__(self, folder, capsys):
        self.folder = folder
        self._capsys = capsys
        self.write("pyproject.toml", '[tool.opsmith]\nnamespace = "demo"\n')

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        file.write_bytes(content)
        return file

    def run(self, *arguments, yaml=None):
        if yaml is not None:
            self.write("native_functions.yaml", yaml)
        self._capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return Outcome(code, *self._capsys.readouterr())

    def lint(self, yaml):
        return self.run("lint", "--format", "json", yaml=yaml).findings

    def keep_accepted(self, entries):
        """Writes the entries that lint does not refuse, and returns them."""
        while True:
            findings = self.lint("".join(f"- {json.dumps(e)}\n" for e in entries))
            lines = {f["line"] for f in findings if f["severity"] == "error"}
            if not lines:
                return entries
            entries = [e for line, e in enumerate(entries, 1) if line not in lines]

    def warnings(self, yaml):
        """The rules that a file without errors breaks."""
        findings = self.lint(yaml)
        assert {finding["severity"] for finding in findings} <= {"warning"}
        return [finding["rule"] for finding in findings]
