import json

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
