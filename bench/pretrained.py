"""Pretrained models with realistic inputs. Each is downloaded on its first use."""

import importlib
import io
import wave
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from examples import speaker

# By name, so that checking this file's types does not need the package.
transformers = importlib.import_module("transformers")

# Written for this benchmark by a language model.
PARAGRAPHS = Path(__file__).with_name("passage.txt").read_text("utf-8").split("\n\n")
RATE = 16_000


@dataclass(frozen=True)
class Case:
    model: nn.Module
    # The keywords of each call.
    inputs: list[dict[str, Tensor]]
    # From a model and one of the inputs, a row for each position that is scored.
    score: Callable[[nn.Module, dict[str, Tensor]], Tensor]
    gives_logits: bool = True

    @torch.no_grad()
    def outputs(self, model: nn.Module) -> Tensor:
        return torch.cat([self.score(model, input) for input in self.inputs])


def _pretrained(kind: str, name: str) -> Any:
    return getattr(transformers, kind).from_pretrained(name, dtype=torch.float32).eval()


def _every_position(model: nn.Module, input: dict[str, Tensor]) -> Tensor:
    logits: Tensor = model(**input).logits
    return logits.flatten(0, -2)


def _tokens(tokenizer: Any, text: str) -> Tensor:
    tokens: Tensor = tokenizer(text.strip(), return_tensors="pt").input_ids
    return tokens


def _speech() -> Tensor:
    """Thirty seconds of a telephone call: the sample that pyannote.audio installs."""
    package = metadata.distribution("pyannote.audio")
    with wave.open(
        str(package.locate_file("pyannote/audio/sample/sample.wav"))
    ) as file:
        samples = bytearray(file.readframes(file.getnframes()))
    return torch.frombuffer(samples, dtype=torch.int16) / 2**15


def _causal(name: str) -> Case:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = [{"input_ids": _tokens(tokenizer, text)} for text in PARAGRAPHS]
    return Case(_pretrained("AutoModelForCausalLM", name), inputs, _every_position)


def _masked(name: str) -> Case:
    """Scores the masked tokens alone: every sixth, in three passes."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = []
    for text in PARAGRAPHS:
        for first in 1, 3, 5:
            tokens = _tokens(tokenizer, text)
            tokens[:, first:-1:6] = tokenizer.mask_token_id
            inputs.append({"input_ids": tokens})

    def score(model: nn.Module, input: dict[str, Tensor]) -> Tensor:
        masked = input["input_ids"].flatten() == tokenizer.mask_token_id
        return _every_position(model, input)[masked]

    return Case(_pretrained("AutoModelForMaskedLM", name), inputs, score)


def _text_to_text(name: str) -> Case:
    """The decoder follows the float model's own translation."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = _pretrained("AutoModelForSeq2SeqLM", name)
    inputs = []
    for text in PARAGRAPHS:
        tokens = _tokens(tokenizer, f"Translate to German: {text}")
        answer = model.generate(tokens, max_new_tokens=64)
        inputs.append({"input_ids": tokens, "decoder_input_ids": answer[:, :-1]})
    return Case(model, inputs, _every_position)


def _transcriber(name: str) -> Case:
    """The decoder follows the float model's own transcript."""
    processor = transformers.AutoProcessor.from_pretrained(name)
    model = _pretrained("AutoModelForSpeechSeq2Seq", name)
    speech, inputs = _speech(), []
    for clip in speech[6 * RATE : 18 * RATE], speech[18 * RATE :], speech:
        heard = processor(clip.numpy(), sampling_rate=RATE, return_tensors="pt")
        features = heard.input_features
        text = model.generate(features, language="en", return_dict_in_generate=True)
        inputs.append(
            {"input_features": features, "decoder_input_ids": text.sequences[:, :-1]}
        )
    return Case(model, inputs, _every_position)


def _frame_classifier(name: str) -> Case:
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    # Nobody speaks in the first six seconds.
    speech = _speech()
    clips = [*speech[10 * RATE :].chunk(4), speech[6 * RATE : 10 * RATE]]
    heard = (
        extractor(clip.numpy(), sampling_rate=RATE, return_tensors="pt")
        for clip in clips
    )
    inputs = [{"input_values": each.input_values} for each in heard]
    return Case(_pretrained("AutoModelForCTC", name), inputs, _every_position)


def _voice() -> Case:
    """Synthetic vowels at sixteen pitches, then real speech."""
    model = speaker.load()
    if model is None:
        raise ModuleNotFoundError(speaker.MISSING)
    speech = _speech()[7 * RATE :]
    speech *= 10 ** (-30 / 20) / speech.std()
    utterances = [
        *speaker.utterances(torch.linspace(90, 260, 16).tolist()),
        *torch.split(speaker.spectrogram(speech), speaker.FRAMES)[:-1],
    ]
    inputs = [{"frames": frames[None]} for frames in utterances]
    return Case(model, inputs, lambda model, input: model(**input), gives_logits=False)


CASES: dict[str, Callable[[], Case]] = {
    "GPT-2": partial(_causal, "openai-community/gpt2"),
    "SmolLM2-135M": partial(_causal, "HuggingFaceTB/SmolLM2-135M"),
    "flan-t5-small": partial(_text_to_text, "google/flan-t5-small"),
    "roberta-base": partial(_masked, "FacebookAI/roberta-base"),
    "bert-base-uncased": partial(_masked, "google-bert/bert-base-uncased"),
    "whisper-tiny": partial(_transcriber, "openai/whisper-tiny"),
    "wav2vec2-base": partial(_frame_classifier, "facebook/wav2vec2-base-960h"),
    "voice LSTM": _voice,
}


def divergence(exact: Tensor, found: Tensor) -> float:
    """The mean KL divergence between rows of logits, in nats."""
    exact, found = exact.log_softmax(-1), found.log_softmax(-1)
    return float((exact.exp() * (exact - found)).sum(-1).mean())


def agreement(exact: Tensor, found: Tensor) -> float:
    """The share of rows whose largest logit is the same."""
    return float((exact.argmax(-1) == found.argmax(-1)).float().mean())


def relative_error(exact: Tensor, found: Tensor) -> float:
    return float(torch.dist(found, exact) / exact.norm())


def checkpoint_bytes(model: nn.Module) -> int:
    file = io.BytesIO()
    torch.save(model.state_dict(), file)
    return file.tell()
