"""The manual's programs, and the parts of the examples that need no download."""

import runpy

import pytest
import torch

import qops
from support.layers import error, quietly, torch_quantization
from support.paths import ROOT, code_blocks


@pytest.mark.parametrize("page", ["quantize-dynamic", "layers", "checkpoints"])
def test_a_pages_programs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks, scope = code_blocks(f"docs/{page}.md", "python"), {}
    assert blocks
    for block in blocks:
        if "= torch.ao" in block:
            torch_quantization()
        with quietly():
            exec(block, scope)


def test_the_voice_encoder_runs_on_its_synthetic_speech():
    example = runpy.run_path(str(ROOT / "examples/speaker.py"))
    model, frames = example["Encoder"](), example["utterances"]([110, 230])
    assert frames.shape == (2, 160, 40)
    with torch.no_grad():
        assert 0 < error(qops.quantize_dynamic(model)(frames), model(frames)) < 0.02
