"""Any name works or is refused, and text never becomes code."""

import ast
import importlib
import keyword

import pytest
import torch
from markdown_it import MarkdownIt

from support.building import check_syntax
from support.libraries import fresh_library

# Keywords, macros, and the names that generated code has for its own things.
NAMES = """new template this operator int double export module final override requires lambda
from async await try yield print match type len list range sum abs str bool tuple math
INT_MAX CHECK LOG EOF M_PIl errno assert_perror htobe16 __LINE__ __linux__ __debug__ linux
call op m rule meta native ops formulas opsmith at c10 std torch failure result output out
out_spec options kernel held stack args kwargs self name default builtins overload Tensor
Sequence int64_t _rule _library _C M tensors scalars NotImplemented RuntimeError __class__
__doc__ __name__ __path__ __dict__ __call__ mro overloads _dir _op x_codes""".split()  # noqa: SIM905


def python(name):
    return name + "_" * keyword.iskeyword(name)


def uses(name, number):
    """An entry for each place where a name can stand."""
    cpu = {"dispatch": {"CPU": f"kernel{number}"}}
    rule = {"meta": "return torch.empty_like(x)"} | cpu
    read = f"assert {python(name)} == 3\nreturn x.new_empty(len([x]), sum(range(2)))"
    yield {"func": f"{name}(Tensor x) -> Tensor"} | rule
    yield {"func": f"f.{name}(Tensor x, *, bool b{number}) -> Tensor"} | rule
    yield {
        "func": f"f.r{number}(Tensor x, *, bool r{number}) -> (Tensor {name})"
    } | rule
    yield {
        "func": f"g.a{number}(Tensor x, int {name}) -> Tensor",
        "meta": read,
        "autogen": f"g.a{number}_out",
    } | cpu
    yield {"func": f"h.p{number}(Tensor {name}) -> Tensor", "pointwise": python(name)}
    yield {"func": f"i{number}(Tensor x) -> Tensor", "python_module": name} | rule


def entries_at(*places):
    every = ([*uses(name, number)] for number, name in enumerate(NAMES))
    return [entries[place] for entries in every for place in places]


def test_names_compile_or_are_refused(project):
    entries = project.keep_accepted(entries_at(0, 1, 2, 3, 4))
    assert len(entries) > 4 * len(NAMES)
    assert project.run("generate").code == 0
    generated = project.folder / "generated"
    check_syntax(generated, sorted(generated.glob("src/ops/*.cpp")))


@pytest.mark.parametrize("place", [0, 1, 3, 5])
def test_names_can_be_called_or_are_refused(project, monkeypatch, place):
    library = fresh_library()
    settings = f'namespace = "{library.ns}"\nout = "{library.ns}"\nbindings = "only"'
    project.write("pyproject.toml", f"[tool.opsmith]\n{settings}")
    entries = project.keep_accepted(entries_at(place))
    assert len(entries) > len(NAMES) / 2
    for entry in entries:
        library.define(entry["func"])
    assert project.run("generate").code == 0
    monkeypatch.syspath_prepend(project.folder)
    functions = importlib.import_module(f"{library.ns}.python._ops")
    x = torch.empty(1, 1, device="meta")
    for entry in entries:
        schema = torch._C.parse_schema(entry["func"])
        module = getattr(functions, entry.get("python_module", ""), functions)
        given = {
            python(argument.name): 3 if place == 3 else True
            for argument in schema.arguments
        }
        assert getattr(module, python(schema.name))(**given | {"x": x}).shape == (1, 1)


ESCAPES = [
    '"; ESCAPED(); "',
    "'; ESCAPED(); '",
    '\\"); ESCAPED(); //',
    "*/ ESCAPED(); /*",
    '"""\nESCAPED()\n"""',
    "x \\\nESCAPED();",
    "x ??/\nESCAPED();",
    "\rESCAPED()\u2028ESCAPED()\x0cESCAPED()",
    "\n#error ESCAPED",
    "{ESCAPED()} {{ ESCAPED() }} ${ESCAPED}",
    "\n\n<script>ESCAPED()</script> [a](ESCAPED) <ESCAPED>",
    "(" * 60 + "ESCAPED, " * 20 + "\\",
    "\u202e ESCAPED \0",
]


def with_text(text, number):
    quoted = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    prose = {"doc": text, "meta": f"assert x.dim(), {text!r}"}
    yield {"func": f'f.s{number}(Tensor x, str s{number}="{quoted}") -> ()'}
    yield {
        "func": f"f.d{number}(Tensor! x, *, int d{number}) -> ()",
        "deprecated": text,
    } | prose
    yield {"class": f"C{number}(Tensor x)"} | prose
    yield {"func": f"f.k{number}(Tensor x) -> int", "dispatch": {"CPU": text}}
    for key in ("when", "include", "fake", "python_module", "formerly", "tags"):
        yield {"func": f"f.{key}{number}(Tensor x) -> int", key: text}


@pytest.mark.parametrize("abi", ["aten", "stable"])
def test_text_stays_text(project, abi):
    project.write(
        "pyproject.toml", f'[tool.opsmith]\nnamespace = "demo"\nabi = "{abi}"'
    )
    every = [entry for pair in enumerate(ESCAPES) for entry in with_text(*pair[::-1])]
    assert len(project.keep_accepted(every)) > 1.5 * len(ESCAPES)
    before = {*project.folder.iterdir()}
    assert project.run("generate").code == 0
    generated = project.folder / "generated"
    assert {*project.folder.iterdir()} == before | {generated}

    check_syntax(generated, sorted(generated.glob("src/[oc]*/*.cpp")))
    for file in generated.glob("python/*"):
        nodes = ast.walk(ast.parse(file.read_bytes()))
        assert not [n for n in nodes if isinstance(n, ast.Name) and n.id == "ESCAPED"]
    for file in generated.glob("docs/**/*.md"):
        page = MarkdownIt("commonmark").render(file.read_text().partition("\n")[2])
        assert not [m for m in ("<script", "<ESCAPED", 'href="ESCAPED') if m in page]
    for name in ("sources.cmake", "sources.json", "tools/handwritten.tsv"):
        assert "ESCAPED" not in (generated / name).read_text()
