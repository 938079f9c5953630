"""save_pretrained and from_pretrained, on small models with random weights."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
import transformers
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import qops
from support.layers import assert_same, converted_names, held_bytes

SIZES = {
    "vocab_size": 50,
    "max_position_embeddings": 8,
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
MODELS = {
    "gpt2": ("AutoModelForCausalLM", {}),
    "llama": (
        "AutoModelForCausalLM",
        {"intermediate_size": 48, "tie_word_embeddings": True},
    ),
    "bert": ("AutoModelForMaskedLM", {"intermediate_size": 48}),
    "t5": ("AutoModelForSeq2SeqLM", {"d_ff": 48, "d_kv": 8, "num_decoder_layers": 1}),
    # transformers renames and splits its weights when it saves them.
    "nomic_bert": ("AutoModelForMaskedLM", {"intermediate_size": 48}),
}
EVERYTHING = {nn.Linear, nn.Embedding}
every_model = pytest.mark.parametrize("kind", MODELS)
specs = pytest.mark.parametrize(
    "spec", [None, EVERYTHING], ids=["default", "embeddings"]
)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def auto(kind):
    return getattr(transformers, MODELS[kind][0])


def build(kind):
    config = transformers.AutoConfig.for_model(kind, **SIZES | MODELS[kind][1])
    model = auto(kind).from_config(config).eval()
    # They start as zeros, which would hide their loss.
    for name, parameter in model.named_parameters():
        if name.endswith("bias") and not parameter.is_meta:
            parameter.normal_()
    return model


def output(model):
    tokens = torch.arange(12).view(2, 6)
    extra = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    return model(tokens, **extra)[0]


def reloaded(model, folder, **options):
    model.save_pretrained(folder, **options)
    loaded, notes = type(model).from_pretrained(folder, output_loading_info=True)
    assert not any(notes.values())
    return loaded


@every_model
@specs
def test_the_round_trip_is_exact(kind, spec, tmp_path):
    model = qops.quantize_dynamic(build(kind), spec, reduce_range=spec is None)
    loaded = reloaded(model, tmp_path / "first")
    again = reloaded(loaded, tmp_path / "second", max_shard_size="4KB")
    for each in loaded, again:
        assert repr(each) == repr(model)
        assert_same(output(each), output(model))
        assert held_bytes(each) == held_bytes(model)


@every_model
@specs
def test_tying_and_counting_work(kind, spec, tmp_path):
    twin = build(kind)
    converted = qops.quantize_dynamic(twin, spec)
    for model in converted, reloaded(converted, tmp_path):
        before, size = output(model), held_bytes(model)
        model.tie_weights()
        assert_same(output(model), before)
        assert held_bytes(model) == size
        assert model.num_parameters() == twin.num_parameters()
        assert model.num_parameters(exclude_embeddings=True) == twin.num_parameters(
            exclude_embeddings=True
        )


def test_a_tie_that_cannot_be_made_is_an_error():
    model = qops.quantize_dynamic(build("llama"))
    model.set_input_embeddings(nn.Embedding(50, 32))
    with pytest.raises(RuntimeError, match="cannot be changed"):
        model.tie_weights()


def test_a_head_that_its_checkpoint_has_apart_stays_apart(tmp_path):
    twin = build("t5")
    twin.lm_head.weight = nn.Parameter(torch.randn(50, 32))
    model = qops.quantize_dynamic(reloaded(twin, tmp_path / "float"))
    for each in model, reloaded(model, tmp_path / "int8"):
        before = output(model)
        each.tie_weights()
        assert_same(output(each), before)


@every_model
def test_qops_load_fills_a_model_on_the_meta_device(kind, tmp_path):
    model = qops.quantize_dynamic(build(kind))
    qops.save(model, tmp_path / "file")
    with torch.device("meta"):
        architecture = build(kind)
    assert_same(output(qops.load(architecture, tmp_path / "file")), output(model))


def test_loading_never_holds_a_float_weight(tmp_path):
    qops.quantize_dynamic(build("llama")).save_pretrained(tmp_path)
    matrices = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            result = func(*args, **(kwargs or {}))
            if (
                torch.is_tensor(result)
                and result.is_cpu
                and result.shape in [(48, 32), (32, 48)]
            ):
                matrices.add(result.dtype)
            return result

    with Watch():
        auto("llama").from_pretrained(tmp_path)
    assert matrices == {torch.int8}


def test_a_model_with_one_converted_part_or_from_a_pickle(tmp_path):
    model = build("llama")
    block = model.model.layers[0]
    block.mlp = qops.quantize_dynamic(block.mlp)
    loaded = reloaded(pickle.loads(pickle.dumps(model)), tmp_path)
    assert converted_names(loaded) == converted_names(model)
    assert_same(output(loaded), output(model))


def test_a_model_loads_without_its_head_and_with_one(tmp_path):
    model = qops.quantize_dynamic(build("gpt2"))
    model.save_pretrained(tmp_path / "whole")
    base = transformers.AutoModel.from_pretrained(tmp_path / "whole")
    assert_same(output(base), output(model.transformer))
    base.save_pretrained(tmp_path / "base")
    classifier = transformers.AutoModelForTokenClassification.from_pretrained(
        tmp_path / "base"
    )
    assert_same(output(classifier.transformer), output(base))
    with pytest.raises(ValueError, match=r"saved model had no lm_head\.weight"):
        auto("gpt2").from_pretrained(tmp_path / "base")


def test_dtypes_and_devices(tmp_path):
    model = qops.quantize_dynamic(build("bert").bfloat16())
    assert_same(output(reloaded(model, tmp_path)), output(model))
    widened = auto("bert").from_pretrained(
        tmp_path, dtype=torch.float32, device_map="auto"
    )
    assert_same(output(widened), output(model.float()))
    with pytest.raises(ValueError, match="device_map asks for disk"):
        auto("bert").from_pretrained(tmp_path, device_map={"": "disk"})


def test_float_models_are_saved_as_before(tmp_path):
    twin = build("gpt2")
    loaded = reloaded(qops.quantize_dynamic(twin), tmp_path / "int8")
    reloaded(twin, tmp_path / "float")
    assert "qops" not in (tmp_path / "float/config.json").read_text()
    # Its configuration speaks of qops, but its weights are float.
    fresh = auto("gpt2").from_config(loaded.config).eval()
    assert_same(output(reloaded(fresh, tmp_path / "fresh")), output(fresh))


def test_a_damaged_checkpoint_is_refused(tmp_path):
    qops.quantize_dynamic(build("gpt2")).save_pretrained(tmp_path)
    path = tmp_path / "model.safetensors"
    with safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata()
    entries = safetensors.torch.load(path.read_bytes())
    del entries["transformer.h.0.mlp.c_fc.weight_scales"]
    for kept, message in (metadata, "c_fc.weight_scales is missing"), (
        None,
        "lost the metadata",
    ):
        safetensors.torch.save_file(entries, path, kept)
        with pytest.raises(ValueError, match=message):
            auto("gpt2").from_pretrained(tmp_path)


def python(program, folder):
    return subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True
    )


def test_without_qops_loading_fails_and_says_why(tmp_path):
    qops.quantize_dynamic(build("gpt2")).save_pretrained(tmp_path)
    done = python(
        "import transformers; transformers.AutoModelForCausalLM.from_pretrained('.')",
        tmp_path,
    )
    assert done.returncode == 1
    assert "import qops first" in done.stderr
    assert done.stderr.count("Traceback") == 1


def test_qops_may_be_imported_first_and_does_not_import_transformers(tmp_path):
    qops.quantize_dynamic(build("gpt2")).save_pretrained(tmp_path)
    done = python(
        "import sys, qops\n"
        "assert not {'transformers', 'onnx', 'safetensors'} & set(sys.modules)\n"
        "import transformers\n"
        "print(transformers.AutoModel.from_pretrained('.').wte.weight_dtype)",
        tmp_path,
    )
    assert done.stdout == "torch.float16\n", done.stderr


def test_a_folder_of_version_1_is_migrated_as_the_changelog_says(tmp_path):
    old = Path(__file__).parent / "checkpoints/v1/pretrained"
    sizes = {"vocab_size": 20, "hidden_size": 16, "intermediate_size": 16}
    config = transformers.LlamaConfig(**SIZES | sizes, tie_word_embeddings=True)
    model = qops.quantize_dynamic(transformers.LlamaForCausalLM(config))
    safetensors.torch.load_model(model, old / "model.safetensors", strict=False)
    (expected,) = safetensors.torch.load_file(old / "output.safetensors").values()
    # The tied head was float32, and is now float16.
    torch.testing.assert_close(
        output(reloaded(model, tmp_path)), expected, atol=1e-3, rtol=0
    )
