"""Size, accuracy and speed of pretrained models, beside torch's `quantize_dynamic`."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

import qops
from bench import pretrained, torch_peer
from bench.pretrained import Case, checkpoint_bytes
from bench.timing import against_floor, median_ratio, on_threads, print_table

MOST_DIVERGENCE, MOST_ERROR, MOST_SHARE = 0.012, 0.05, 0.35
# The models that are also measured with their embeddings, and the most KL then.
WITH_EMBEDDINGS = {"GPT-2": 0.06}


@dataclass(frozen=True)
class Contest:
    name: str
    case: Case
    exact: Tensor
    theirs: nn.Module
    ours: nn.Module
    most_divergence: float = MOST_DIVERGENCE

    @property
    def rivals(self) -> dict[str, nn.Module]:
        return {"float": self.case.model, "torch": self.theirs, "qops": self.ours}


def contests() -> Iterator[Contest]:
    for name, load in pretrained.CASES.items():
        case = load()
        model, exact = case.model, case.outputs(case.model)
        theirs, ours = torch_peer.quantize_dynamic(model), qops.quantize_dynamic(model)
        yield Contest(name, case, exact, theirs, ours)
        if name in WITH_EMBEDDINGS:
            yield Contest(
                f"{name} with embeddings",
                case,
                exact,
                torch_peer.quantize_with_embeddings(model),
                qops.quantize_dynamic(model, {nn.Linear, nn.Embedding}),
                WITH_EMBEDDINGS[name],
            )


def against_limit(value: float, limit: float, style: str) -> str:
    return (
        f"{value:{style}} ({'meets' if value <= limit else 'MISSES'} {limit:{style}})"
    )


def size(contest: Contest) -> list[str]:
    modules = contest.case.model.named_modules()
    tables = [name for name, module in modules if isinstance(module, nn.Embedding)]
    totals, others = [], []
    for rival in contest.rivals.values():
        totals.append(checkpoint_bytes(rival))
        # A head that is still tied to a table goes with it.
        held = checkpoint_bytes(nn.ModuleList(map(rival.get_submodule, tables)))
        others.append(totals[-1] - held)
    return [
        *(f"{total / 1e6:.1f} MB" for total in totals),
        f"{others[1] / others[0]:.0%}",
        against_limit(others[2] / others[0], MOST_SHARE, ".0%"),
    ]


def accuracy(contest: Contest) -> list[str]:
    exact = contest.exact
    outputs = [contest.case.outputs(model) for model in (contest.theirs, contest.ours)]
    if not contest.case.gives_logits:
        theirs, ours = (pretrained.relative_error(exact, each) for each in outputs)
        errors = f"{theirs:.1%}", against_limit(ours, MOST_ERROR, ".1%")
        return [str(len(exact)), *(f"error {error}" for error in errors), "", ""]
    theirs, ours = (pretrained.divergence(exact, each) for each in outputs)
    return [
        str(len(exact)),
        f"{theirs:.4f}",
        against_limit(ours, contest.most_divergence, ".4f"),
        *(f"{pretrained.agreement(exact, each):.1%}" for each in outputs),
    ]


@torch.no_grad()
def speed(contest: Contest) -> list[str]:
    input = contest.case.inputs[0]
    calls = {name: partial(rival, **input) for name, rival in contest.rivals.items()}
    threads = torch.get_num_threads()
    times = on_threads({1: calls}, rounds=5)[1]
    torch.set_num_threads(threads)
    return [
        ", ".join(" x ".join(map(str, each.shape[1:])) for each in input.values()),
        *(f"{statistics.median(each) * 1e3:.1f} ms" for each in times.values()),
        against_floor(median_ratio(times["torch"], times["qops"]), None),
    ]


def run() -> None:
    pretrained.transformers.logging.set_verbosity_error()
    pretrained.transformers.logging.disable_progress_bar()
    rows = [
        [[contest.name, *measure(contest)] for measure in (size, accuracy, speed)]
        for contest in contests()
    ]
    sizes, accuracies, speeds = zip(*rows, strict=True)
    print_table(
        "checkpoints, and the share that all but their embedding tables shrink to",
        ("model", "float", "torch", "qops", "torch's share", "qops's share"),
        sizes,
    )
    print_table(
        "mean KL divergence from float32, and top-1 agreement with it",
        ("model", "positions", "torch KL", "qops KL", "torch top-1", "qops top-1"),
        accuracies,
    )
    print_table(
        f"one forward pass, 1 thread, {qops.cpu_capability()} kernels",
        ("model", "input", "float", "torch", "qops", "torch / qops"),
        speeds,
    )
