"""The JSON Schema, the reference pages, and handwritten pieces of stub."""

import json

import jsonschema
import pytest
import yaml
from markdown_it import MarkdownIt

from opsmith.read.keys import KEYS
from support.paths import ROOT, TORCH_YAML

SCHEMA = json.loads((ROOT / "generated/native_functions.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)


def test_every_key_has_hover_text():
    VALIDATOR.check_schema(SCHEMA)
    assert all(
        SCHEMA["items"]["properties"][key]["description"] for key in [*KEYS, "def"]
    )


def test_every_key_is_documented():
    page = (ROOT / "docs/yaml.md").read_text()
    assert [key for key in KEYS if f"\n| `{key}` |" not in page] == []


@pytest.mark.parametrize(
    "file",
    [
        TORCH_YAML,
        ROOT / "native_functions.yaml",
        *sorted(ROOT.glob("tests/generated/zoo/*.yaml")),
    ],
    ids=lambda f: f.name,
)
def test_the_schema_accepts_real_files(file):
    VALIDATOR.validate(yaml.load(file.read_bytes(), yaml.CSafeLoader))


@pytest.mark.parametrize(
    "line",
    [
        "dispach: {}",
        "dispatch: {Cpu: f}",
        "autograd: maybe",
        "variants: methods",
        "structured: 3",
        "fake: a.b",
        "def: x = 1",
    ],
)
def test_the_schema_refuses_what_lint_refuses(project, line):
    text = f"- func: f(Tensor self) -> Tensor\n  {line}"
    assert not VALIDATOR.is_valid(yaml.safe_load(text))
    assert project.run("lint", yaml=text).code == 1


@pytest.mark.parametrize("word", ["no", "No", "OFF", "yes", "true", "n", "0", "none"])
def test_the_schema_and_lint_agree_on_a_word_for_a_truth_value(project, word):
    entry = {"func": "f(Tensor self) -> Tensor", "device_guard": word}
    text = f"- func: {entry['func']}\n  device_guard: {word}"
    assert VALIDATOR.is_valid([entry]) == (project.run("lint", yaml=text).code == 0)


def test_a_page_shows_the_schema_and_keeps_prose_as_text(project):
    doc = "Uses `a < b`. <script>x</script> [a](b) | *c*\n\n```\n# Heading\n===\n<!-- x"
    entry = {
        "func": "f(Tensor self, str s='```') -> Tensor",
        "doc": doc,
        "deprecated": "Use <g>.",
    }
    assert project.run("generate", yaml=json.dumps([entry])).code == 0
    render = MarkdownIt("commonmark").enable("table").render
    page, index = (
        render(
            (project.folder / "generated/docs" / name).read_text().partition("\n")[2]
        )
        for name in ("ops/f.md", "README.md")
    )
    assert "<pre><code>demo::f(Tensor self, str s='```') -&gt; Tensor\n" in page
    prose = "Uses <code>a &lt; b</code>. &lt;script&gt;x&lt;/script&gt; [a](b) | *c*"
    assert f"<p>{prose}</p>\n<p>```\n# Heading\n===\n&lt;!-- x</p>" in page
    assert "Use &lt;g&gt;." in page
    assert f'<td><a href="ops/f.md">f</a></td>\n<td>{prose}</td>' in index


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("stubs/_op.pyi", "", "did you mean `_ops.pyi`?"),
        ("stubs/_ops.pyi", "\n\ndef f(:", "_ops.pyi:3: not a valid stub"),
        ("stubs", "", "not a folder"),
    ],
)
def test_a_stub_fragment_that_cannot_be_merged(project, name, text, words):
    project.write(
        "pyproject.toml", '[tool.opsmith]\nnamespace = "demo"\nstubs = "stubs"'
    )
    project.write(name, text.encode())
    outcome = project.run("generate", yaml="[]")
    assert outcome.code == 2
    assert words in outcome.err


def test_a_docstring_refills_prose_and_keeps_a_list(project):
    long = "word " * 16 + "end"
    entry = {
        "func": "f(Tensor self) -> Tensor",
        "doc": f"{long}\nof it.\n\n{long}\n- item",
    }
    assert project.run("generate", yaml=json.dumps([entry])).code == 0
    stub = (project.folder / "generated/python/_ops.pyi").read_text()
    assert "word end of it.\n" in stub and "word end\n    - item\n" in stub
