"""The manual's way to move one operator of a handwritten extension, step by step."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

from support.building import run
from support.paths import code_blocks

PAGE, TUTORIAL = "docs/your-library.md", "docs/tutorial-operators.md"
SETUP, EXPORTS, BACKWARD, _ = code_blocks(PAGE, "python")

OBSERVE = """
import json, torch, mylib

ops = torch.ops._C
a = torch.tensor([1.0, -2.0], requires_grad=True)
b = torch.tensor([3.0, 5.0], requires_grad=True)
result = ops.blend(a, b, weight=0.25)
result.sum().backward()
halved = ops.blend(a.detach(), b.detach())
ops.halve(halved)
try:
    ops.blend(a, b[:1])
except RuntimeError as error:
    refusal = str(error)
print(json.dumps({
    "values": [each.tolist() for each in (result, a.grad, b.grad, halved)],
    "refusal": refusal,
    "version": ops.version("major"),
    "schemas": [str(op.default._schema) for op in (ops.blend, ops.halve, ops.version)],
    "tags": str(ops.blend.default.tags),
    "source": torch._C._dispatch_dump("_C::blend"),
    "function": hasattr(mylib, "blend") and mylib.blend(a, b, weight=0.25).tolist(),
}))
"""


def build_and_observe(folder, site):
    install = "install", "--no-build-isolation", "--no-deps", "--no-index"
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    unoptimised = os.environ | {"CXXFLAGS": "-O0", "CFLAGS": "-O0", "PATH": path}
    run(
        sys.executable, "-m", "pip", *install, "--target", site, folder, env=unoptimised
    )
    return json.loads(run(sys.executable, "-c", OBSERVE, cwd=site))


def append(name, text):
    with open(name, "a") as file:
        file.write(text)


def test_a_moved_operator_keeps_its_results_and_gradients(project, monkeypatch):
    folder = project.folder / "library"
    shutil.copytree(Path(__file__).parent / "handwritten", folder)
    monkeypatch.chdir(folder)
    append("mylib/__init__.py", BACKWARD)
    before = build_and_observe(folder, project.folder / "before")
    assert before["values"] == [[1.75, 5.25], [2, -4], [0.25, 0.25], [1.25, 3.25]]

    append("pyproject.toml", code_blocks(PAGE, "toml")[0])
    everything = project.run("import", "csrc")
    append("everything.yaml", everything.out)
    assert project.run("list", "everything.yaml").out.splitlines() == [
        schema.replace("($0! -> )", "!") for schema in before["schemas"]
    ]
    entry = project.run("import", "csrc", "--only", "blend").out
    assert entry.endswith(code_blocks(PAGE, "yaml")[0])
    append("native_functions.yaml", entry)
    assert project.run("generate").code == 0
    file, numbers = re.search(r"# From (.*):(.*)", entry).groups()
    lines = enumerate(Path(file).read_text().splitlines(keepends=True), 1)
    Path(file).write_text(
        "".join(t for n, t in lines if str(n) not in numbers.split(","))
    )
    Path("setup.py").write_text(SETUP)
    append("mylib/__init__.py", EXPORTS)
    after = build_and_observe(folder, project.folder / "after")

    assert "csrc/ops.cpp" in before.pop("source")
    assert "csrc/ops.cpp" not in after.pop("source")
    assert after == before | {"function": before["values"][0]}
    assert (project.folder / "after/mylib/_generated/_ops.pyi").exists()


def test_cmake_is_given_what_setup_py_is(project):
    settings = '[tool.opsmith]\nnamespace = "_C"\nabi = "stable"'
    project.write("pyproject.toml", settings)
    assert project.run("generate", yaml=code_blocks(TUTORIAL, "yaml")[0]).code == 0
    head = "cmake_minimum_required(VERSION 3.24)\nproject(mylib CXX)\nadd_library(_C MODULE)\n"
    project.write("CMakeLists.txt", head + code_blocks(PAGE, "cmake")[0])
    run("cmake", "-G", "Ninja", "-B", "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    commands = json.loads(Path("build/compile_commands.json").read_text())
    listed = json.loads(Path("generated/sources.json").read_text())
    assert sorted(each["file"] for each in commands) == sorted(
        str(project.folder / "generated" / path) for path in listed["sources"]
    )
    flags = [f"-D{name}={value}" for name, value in listed["define_macros"]]
    flags += [f"-I{project.folder}/generated/{path}" for path in listed["include_dirs"]]
    assert {*flags} <= {*commands[0]["command"].split()}
