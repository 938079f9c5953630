import json
import subprocess

import pytest


def _yaml(library):
    """YAML as it is; a list of schemas or entries as JSON, which is also YAML."""
    if isinstance(library, str):
        return library
    entries = [{"func": each} if isinstance(each, str) else each for each in library]
    return json.dumps(entries, indent=1)


@pytest.fixture
def compare(project):
    def run(old, new, *flags, format="json"):
        project.write("old.yaml", _yaml(old))
        options = "--against", "old.yaml", "--format", format
        return project.run("compat", *options, *flags, yaml=_yaml(new))

    return run


@pytest.fixture
def breaks(compare):
    """Each rule that was broken, with whom it breaks."""

    def run(old, new, *flags):
        outcome = compare(old, new, *flags)
        assert outcome.code in (0, 1), outcome.err
        found = {}
        for finding in outcome.findings:
            found.setdefault(finding["rule"], set()).update(finding["breaks"])
        return found

    return run


class Repository:
    def __init__(self, project):
        self.write, self._project = project.write, project
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)

    def commit(self, files):
        for name, text in files.items():
            self.write(name, text)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")

    def compat(self, ref, *arguments):
        return self._project.run(
            "compat", *arguments, "--against", ref, "--format", "json"
        )


@pytest.fixture
def repository(project):
    return Repository(project)
