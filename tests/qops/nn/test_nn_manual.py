"""The manual's programs, and the parts of the examples that need no download."""

import runpy
import string

import pytest
import torch
import transformers

import qops
from support.layers import error, quietly, torch_quantization
from support.paths import ROOT, code_blocks


def run_page(page):
    blocks, scope = code_blocks(page, "python"), {}
    assert blocks
    for block in blocks:
        if "= torch.ao" in block:
            torch_quantization()
        with quietly():
            exec(block, scope)
    return scope


@pytest.mark.parametrize("page", ["quantize-dynamic", "saving"])
def test_a_pages_programs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(f"docs/{page}.md")


def test_the_readmes_model_shrinks_to_about_a_quarter():
    shown = run_page("README.md")
    before, after = (
        sum(entry.nbytes for entry in shown[name].state_dict().values())
        for name in ("model", "quantized")
    )
    assert after / before == pytest.approx(0.25, abs=0.02)


def test_the_tutorial_runs_on_a_small_model_of_the_same_kind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # transformers prefers a folder of the model's name to a download.
    name = "openai-community/gpt2"
    letters = {letter: i for i, letter in enumerate(string.ascii_letters + "Ġ")}
    tokenizer = transformers.GPT2Tokenizer(vocab=letters, merges=[])
    tokenizer.save_pretrained(name)
    end = {f"{which}_token_id": tokenizer.eos_token_id for which in ("bos", "eos")}
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), n_positions=64, n_embd=96, n_layer=1, **end
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(name)

    report = run_page("docs/tutorial-quantize.md")["report"]
    assert report.bytes_after < report.bytes_before / 2
    assert 0 < report.kl_divergence < 0.01


def test_the_voice_encoder_runs_on_its_synthetic_speech():
    example = runpy.run_path(str(ROOT / "examples/speaker.py"))
    model, frames = example["Encoder"](), example["utterances"]([110, 230])
    assert frames.shape == (2, 160, 40)
    with torch.no_grad():
        assert 0 < error(qops.quantize_dynamic(model)(frames), model(frames)) < 0.02
