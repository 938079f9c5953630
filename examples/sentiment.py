"""Quantizes DistilBERT, and shows which of its layers cost the most accuracy.

Needs `pip install transformers`, and downloads the model on its first run.
"""

import importlib
from typing import Any

import torch
from torch import Tensor, nn

import qops

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# Written for this example by a language model. Several are mixed on purpose, since
# those are the ones that an error can tip.
REVIEWS = [
    "A warm, funny film that earns every one of its tears.",
    "Two hours of my life that I would like back.",
    "The cast is wonderful, but the script gives them nothing to do.",
    "It starts slowly and never quite recovers, though the ending has its moments.",
    "Not nearly as bad as the trailer made it look.",
    "I expected to hate it and left the cinema grinning.",
    "The sequel is louder, longer and emptier than the first.",
    "An ordinary story, told with unusual care.",
    "It is a film, and it has actors in it.",
    "The photography is gorgeous and the plot is nonsense.",
    "You could do worse on a rainy afternoon.",
    "Nobody involved seems to have read the book.",
    "A small miracle of timing and restraint.",
    "The jokes land about half of the time.",
    "My children loved it, and I stayed awake.",
    "Clever, cold and a little too pleased with itself.",
]


def load() -> tuple[nn.Module, Any]:
    """The float model and its tokenizer."""
    # By name, so that checking this file's types does not need the package.
    transformers = importlib.import_module("transformers")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL)
    return model.eval(), transformers.AutoTokenizer.from_pretrained(MODEL)


def encode(tokenizer: Any, texts: list[str], limit: int = 512) -> dict[str, Tensor]:
    batch = tokenizer(
        texts, padding=True, truncation=True, max_length=limit, return_tensors="pt"
    )
    return {name: batch[name] for name in ("input_ids", "attention_mask")}


@torch.no_grad()
def main() -> None:
    model, tokenizer = load()
    quantized = qops.quantize_dynamic(model)

    inputs = encode(tokenizer, REVIEWS[:6])
    before, after = (m(**inputs).logits.softmax(1)[:, 1] for m in (model, quantized))
    print("The chance that a review is positive:\nfloat  int8")
    for exact, found, review in zip(before, after, REVIEWS, strict=False):
        print(f"{exact:.3f}  {found:.3f}  {review}")

    report = qops.quantization_report(model, kwargs=inputs)
    print(f"\n{report}\n\nThe costliest layers:")
    for layer in report.worst(3):
        print(f"KL {layer.kl_divergence:.1e}  {layer.name}")


if __name__ == "__main__":
    main()
