"""Which `pointwise:` entries get a CUDA kernel, and what lists it."""

import json

import pytest

ENTRY = "- func: f(Tensor self) -> Tensor\n  pointwise: self\n"


def listed_sources(project, yaml):
    assert project.run("generate", yaml=yaml).code == 0
    return json.loads((project.folder / "generated/sources.json").read_text())


@pytest.mark.parametrize(
    ("dispatch", "is_generated"),
    [
        ("", True),
        ("  dispatch: {QuantizedCPU: k}\n", True),
        ("  dispatch: {QuantizedCUDA: k}\n", False),
        ("  dispatch: {CompositeExplicitAutograd: k}\n", False),
    ],
)
def test_a_handwritten_kernel_replaces_it(project, dispatch, is_generated):
    listed = listed_sources(project, ENTRY + dispatch)
    assert ("cuda/ops/f.cu" in listed["cuda_sources"]) == is_generated
    assert not [source for source in listed["sources"] if "cuda" in source]


def test_compat_counts_it_as_a_kernel(project):
    by_hand = (
        "- func: f(Tensor self) -> Tensor\n  meta: return torch.empty_like(self)\n"
        "  quantized: [self]\n  quantizer: like(self)\n  dispatch:\n    QuantizedCPU: k\n"
    )
    project.write("old.yaml", ENTRY)
    command = "compat", "--against", "old.yaml", "--format", "json"
    findings = project.run(*command, yaml=by_hand).findings
    messages = {finding["rule"]: finding["message"] for finding in findings}
    assert messages.keys() == {"dispatch-key-removed", "result-may-differ"}
    assert "`QuantizedCUDA`" in messages["dispatch-key-removed"]
    (notice,) = project.run(*command, yaml=by_hand + "    QuantizedCUDA: g\n").findings
    assert notice["rule"] == "result-may-differ"
