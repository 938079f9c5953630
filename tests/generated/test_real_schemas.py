"""What is generated for the schemas of six other libraries compiles."""

import json
import re

import pytest

from support.building import check_syntax
from support.paths import outside_data


def entries():
    """Each project in a namespace of its own, with a CPU and a CUDA kernel for each."""
    rows = outside_data("schemas.tsv").read_text().splitlines()
    for number, (project, schema) in enumerate(row.split("\t") for row in rows):
        func = f"{project.replace('-', '_')}::{re.sub(r'^[a-zA-Z_]+::', '', schema)}"
        yield {
            "func": func,
            "dispatch": {"CPU": f"cpu{number}", "CUDA": f"cuda{number}"},
        }


def as_yaml(chosen):
    return "".join(f"- {json.dumps(entry)}\n" for entry in chosen)


@pytest.mark.parametrize(("abi", "least"), [("aten", 468), ("stable", 300)])
def test_they_compile(project, abi, least):
    project.write(
        "pyproject.toml", f'[tool.opsmith]\nnamespace = "demo"\nabi = "{abi}"'
    )
    chosen = list(entries())
    refused = {
        f["line"] for f in project.lint(as_yaml(chosen)) if f["rule"] == "not-stable"
    }
    chosen = [entry for line, entry in enumerate(chosen, 1) if line not in refused]
    outcome = project.run("generate", yaml=as_yaml(chosen))
    assert outcome.code == 0, outcome.err
    assert len(project.run("list").out.splitlines()) >= least
    generated = project.folder / "generated"
    check_syntax(generated, sorted(generated.glob("src/ops/*.cpp")))
