"""The manual's typed functions for torch's own `quantized` namespace."""

import subprocess
import sys

import torch

from support.building import CACHE, run
from support.paths import code_blocks

PAGE = "docs/your-library.md"


def test_a_right_call_runs_and_a_wrong_one_fails_the_type_checker(project):
    project.write("pyproject.toml", code_blocks(PAGE, "toml")[-1])
    run("sh", "-c", code_blocks(PAGE, "sh")[-1])
    assert not [*project.folder.glob("generated/**/*.cpp")]

    listed = project.run("list").out.splitlines()
    registered = [
        schema
        for schema in torch._C._jit_get_all_schemas()
        if schema.name.startswith("quantized::") and "Any" not in str(schema)
    ]
    assert sorted(str(torch._C.parse_schema(line)) for line in listed) == sorted(
        map(str, registered)
    )

    right = code_blocks(PAGE, "python")[-1]
    project.write("right.py", right)
    project.write("wrong.py", right.replace("zero_point=0", "zero_point=0.5"))
    assert run(sys.executable, "right.py") == "tensor([2., 2.])\n"
    mypy = sys.executable, "-m", "mypy", f"--cache-dir={CACHE}/mypy"
    done = subprocess.run(
        [*mypy, "right.py", "wrong.py"], capture_output=True, text=True
    )
    [error] = [line for line in done.stdout.splitlines() if ": error:" in line]
    assert error.startswith('wrong.py:4: error: No overload variant of "add"')
