"""What a maintainer does: edit the YAML, rebuild, and call the operator."""

import shutil
import sys

import pytest

from support.building import CACHE, build_package, check_syntax, run
from support.paths import ROOT, code_blocks

BUILD = """\
cmake_minimum_required(VERSION 3.24)
project(garden LANGUAGES CXX)
include("${GENERATED}/opsmith.cmake")
file(GLOB KERNELS CONFIGURE_DEPENDS csrc/*.cpp)
opsmith_add_extension(garden ${KERNELS})
opsmith_install(garden garden)
install(FILES __init__.py DESTINATION garden)
"""
FIRST = "- func: same(Tensor self) -> Tensor\n  pointwise: self\n"


class Garden:
    """A small library that starts with one operator."""

    folder = CACHE / "sources/garden"

    def __init__(self):
        shutil.rmtree(self.folder / "csrc", ignore_errors=True)
        (self.folder / "csrc").mkdir(parents=True)
        (self.folder / "CMakeLists.txt").write_text(BUILD)
        (self.folder / "pyproject.toml").write_text(
            '[tool.opsmith]\nnamespace = "garden"\n'
        )
        (self.folder / "__init__.py").write_text("from ._ops import *\n")
        (self.folder / "native_functions.yaml").write_text(FIRST)

    def append(self, entry):
        with (self.folder / "native_functions.yaml").open("a") as file:
            file.write(entry)

    def build_and_run(self, program):
        site = build_package(self.folder)
        return run(sys.executable, "-c", f"import torch, garden\n{program}", cwd=site)


@pytest.fixture
def garden():
    return Garden()


def test_the_readmes_operator_needs_only_its_entry(garden):
    assert garden.build_and_run("print(garden.__dict__.get('mish'))") == "None\n"
    garden.append(code_blocks("README.md", "yaml")[0])
    shown = code_blocks("README.md", "python")[0].replace("qops.mish", "garden.mish")
    garden.build_and_run(shown.replace("import torch, qops", "import qops") + """
real = torch.nn.functional.mish(q.dequantize().double()) / 0.02
assert (y.int_repr() - real.clamp(-128, 127)).abs().max() <= 0.52
assert plain.equal(y.int_repr()) and compiled.equal(plain)
assert y.int_repr().unique().numel() > 3
""")


def test_a_missing_kernel_fails_the_build_and_scaffold_mends_it(garden):
    garden.append(code_blocks("docs/adding-an-operator.md", "yaml")[-1])
    with pytest.raises(AssertionError) as failure:
        build_package(garden.folder)
    assert (
        "error: garden::pad.out (CPU), garden::pad.out (QuantizedCPU) needs a function that no source defines:\n"
        "    void garden::native::pad_cpu(const at::Tensor& self, int64_t width, const at::Tensor& out)\n"
        "  help: `opsmith scaffold garden::pad.out`"
    ) in str(failure.value)

    run(
        sys.executable,
        "-m",
        "opsmith",
        "scaffold",
        "garden::pad.out",
        cwd=garden.folder,
    )
    attempt = "try: print(garden.pad(torch.ones(1), 1).tolist())\nexcept NotImplementedError as e: print(e)"
    assert garden.build_and_run(attempt) == "garden::meta::pad_out is not written yet\n"

    written = code_blocks("docs/adding-an-operator.md", "cpp")[-1].replace(
        "qops", "garden"
    )
    (garden.folder / "csrc/pad.cpp").write_text(written)
    assert garden.build_and_run(attempt) == "[0.0, 1.0, 0.0]\n"


@pytest.mark.parametrize("abi", ["aten", "stable"])
def test_the_manuals_portable_kernel_fits_both_abis(project, abi):
    page = "docs/stable-abi.md"
    flags = "--namespace=mylib", f"--abi={abi}"
    assert project.run("generate", *flags, yaml=code_blocks(page, "yaml")[0]).code == 0
    kernel = project.write("scale.cpp", code_blocks(page, "cpp")[0])
    check_syntax(project.folder / "generated", [kernel])


def test_the_manuals_kernel_has_the_signature_of_its_entry(project):
    page = "docs/adding-an-operator.md"
    assert (
        project.run(
            "generate", "--namespace=qops", yaml=code_blocks(page, "yaml")[0]
        ).code
        == 0
    )
    (project.folder / "kernels").symlink_to(ROOT / "csrc/kernels")
    kernel = project.write("maximum.cpp", code_blocks(page, "cpp")[0])
    check_syntax(project.folder / "generated", [kernel])
