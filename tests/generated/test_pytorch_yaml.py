"""What is generated from PyTorch's own YAML compiles.

This checks a sample of the families; with OPSMITH_TEST_ALL=1 it checks every one.
"""

import ast
import os
import sys

import pytest

from support.building import check_syntax, run
from support.paths import TORCH_YAML

# Between them: every derived form, structured delegates, tensor options, and odd types.
CHOSEN = """add empty fused_adam fused_moving_avg_obs_fq_helper index_put max_pool2d_with_indices
native_batch_norm_backward qscheme random record_stream set split test_string_default"""


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pytorch")
    run(
        sys.executable,
        "-m",
        "opsmith",
        "generate",
        TORCH_YAML,
        "--namespace=aten",
        "--out",
        folder,
    )
    return folder


def test_the_cpp_compiles(generated):
    sources = sorted(generated.glob("src/ops/*.cpp"))
    assert len(sources) > 1000
    if not os.environ.get("OPSMITH_TEST_ALL"):
        chosen = {generated / f"src/ops/{name}.cpp" for name in CHOSEN.split()}
        sources = sorted({*chosen, *sources[::60]})
    for start in range(0, len(sources), 100):
        check_syntax(generated, sources[start : start + 100])


def test_every_header_compiles_beside_the_others(generated):
    headers = sorted(generated.glob("include/aten/native/*.h"))
    check_syntax(
        generated,
        [
            generated / "include/aten/ops.h",
            *headers,
            generated / "bindings/functions.cpp",
        ],
    )


def test_the_python_is_valid_and_formatted(generated):
    for file in generated.glob("python/*"):
        compile(ast.parse(file.read_bytes()), file, "exec")
    run(
        sys.executable,
        "-m",
        "black",
        "--check",
        "--fast",
        "--diff",
        generated / "python",
    )
