"""What is generated for the schemas of six other libraries compiles."""

import pytest

from support.building import check_syntax
from support.paths import outside_data


def entries():
    """Each library in a namespace of its own, with a CPU and a CUDA kernel for each."""
    rows = outside_data("schemas.tsv").read_text().splitlines()
    for number, (library, schema) in enumerate(row.split("\t") for row in rows):
        name, bracket, rest = schema.partition("(")
        func = f"{library.replace('-', '_')}::{name.rpartition('::')[2]}{bracket}{rest}"
        yield {
            "func": func,
            "dispatch": {"CPU": f"cpu{number}", "CUDA": f"cuda{number}"},
        }


@pytest.mark.parametrize(("abi", "least"), [("aten", 468), ("stable", 300)])
def test_they_compile(project, abi, least):
    project.write(
        "pyproject.toml", f'[tool.opsmith]\nnamespace = "demo"\nabi = "{abi}"'
    )
    assert len(project.keep_accepted([*entries()])) >= least
    assert project.run("generate").code == 0
    generated = project.folder / "generated"
    check_syntax(generated, sorted(generated.glob("src/ops/*.cpp")))
