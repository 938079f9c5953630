"""How the workflow from `opsmith init` gets opsmith."""

import json

import pytest
import yaml

COMMIT = {"vcs": "git", "commit_id": "1" * 40}


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ({"url": "https://example.com/o", "vcs_info": COMMIT}, "git+https://example.com/o@" + "1" * 40),
        ({"url": "file:///home/o", "vcs_info": COMMIT}, ""),
        ({"url": "file:///home/o", "dir_info": {}}, ""),
    ],
)  # fmt: skip
def test_a_forks_pull_request_needs_no_variable(origin, expected, project, monkeypatch):
    project.write("site/opsmith-1.dist-info/direct_url.json", json.dumps(origin))
    monkeypatch.syspath_prepend(project.folder / "site")
    assert project.run("init", "mylib").code == 0
    text = (project.folder / "mylib/.github/workflows/ci.yml").read_text()
    assert yaml.safe_load(text)["jobs"]["schemas"]["env"] == {"OPSMITH": expected}
    assert "${{" not in text
