"""The models of examples/ under each option, beside torch's `quantize_dynamic`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import qops
from bench import torch_peer
from bench.pretrained import checkpoint_bytes, relative_error
from bench.timing import against_floor, in_turn, print_table
from examples import sentiment, speaker

RIVALS = "float", "torch", "qops", "qops, 8 bits", "qops, fp16"


@dataclass
class Case:
    name: str
    model: nn.Module
    run: Callable[[nn.Module, Any], Tensor]
    # Each timed input, by its description, with its floor.
    timed: dict[str, tuple[Any, float | None]]
    # Each is run alone, since torch's error grows with the batch.
    samples: list[Any]


def transformer() -> Case:
    model, tokenizer = sentiment.load()
    encode, reviews = partial(sentiment.encode, tokenizer), sentiment.REVIEWS
    return Case(
        "DistilBERT",
        model,
        lambda rival, inputs: rival(**inputs).logits,
        {
            "1 x 16 tokens": (encode([" ".join(reviews)], 16), 1.1),
            "1 x 128 tokens": (encode([" ".join(reviews)], 128), 1.1),
            "8 x 64 tokens": (encode([" ".join(reviews)] * 8, 64), 1.1),
        },
        [encode([review]) for review in reviews],
    )


def lstm(model: nn.Module) -> Case:
    frames = speaker.utterances(torch.linspace(90, 260, 16).tolist())
    return Case(
        "voice LSTM",
        model,
        lambda rival, input: rival(input),
        {"1 x 160 frames": (frames[:1], 2), "16 x 160 frames": (frames, None)},
        [utterance[None] for utterance in frames],
    )


def megabytes(model: nn.Module) -> str:
    return f"{checkpoint_bytes(model) / 1e6:.2f} MB"


def measure(case: Case) -> tuple[list[list[str]], list[list[str]]]:
    """Rows of times, and rows of sizes and errors."""
    rivals = [
        case.model,
        torch_peer.quantize_dynamic(case.model),
        qops.quantize_dynamic(case.model),
        qops.quantize_dynamic(case.model, reduce_range=False),
        qops.quantize_dynamic(case.model, dtype=torch.float16),
    ]
    speeds = []
    for work, (input, floor) in case.timed.items():
        times = in_turn(
            *(partial(case.run, rival, input) for rival in rivals), rounds=21
        )
        speeds.append(
            [
                f"{case.name}, {work}",
                *(f"{time * 1e3:.1f} ms" for time in times),
                against_floor(times[1] / times[2], floor),
            ]
        )
    exact, *outputs = (
        torch.cat([case.run(rival, sample) for sample in case.samples])
        for rival in rivals
    )
    errors = [relative_error(exact, output) for output in outputs]
    closer = against_floor(errors[0] / errors[1], 1)
    return speeds, [
        [f"{case.name}, checkpoint", *map(megabytes, rivals), ""],
        [f"{case.name}, error", "", *(f"{error:.2%}" for error in errors), closer],
    ]


def run() -> None:
    torch.set_num_threads(1)
    cases = [transformer()]
    if encoder := speaker.load():
        cases.append(lstm(encoder))
    else:
        print(f"\nThe LSTM is NOT measured, since {speaker.MISSING}")
    with torch.no_grad():
        speeds, qualities = zip(*map(measure, cases), strict=True)
    for title, tables in [
        (f"the examples' models, 1 thread, {qops.cpu_capability()} kernels", speeds),
        ("size, and relative error against float32", qualities),
    ]:
        rows = [row for table in tables for row in table]
        print_table(title, ("work", *RIVALS, "torch / qops"), rows)
