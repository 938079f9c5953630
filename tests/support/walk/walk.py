"""Chooses the calls for an overload, and makes them."""

import os
import random

import torch

from support.walk.changes import Must, changes
from support.walk.examples import bind, vast_calls
from support.walk.judge import Fault, judge
from support.walk.overloads import Overload

SEED = int(os.environ.get("QOPS_WALK_SEED", "0"))
PAIRS = 40


def spoilt_calls(overload, share=1.0):
    """Labels, arguments and what must happen, for a `share` of the changes."""
    generator = random.Random(f"{SEED} {overload.name}")
    examples = overload.examples()
    torch.manual_seed(generator.getrandbits(32))
    for number, example in enumerate(examples):
        yield f"example {number}", overload.ready(example), Must.SUCCEED
        singles = list(changes(overload, example, generator))
        # The examples take turns, except at changes whose outcome is known.
        chosen = [
            [change]
            for turn, change in enumerate(singles, SEED)
            if change.must or turn % len(examples) == number
        ]
        for _ in range(PAIRS // len(examples) if singles else 0):
            chosen.append(generator.sample(singles, 2))
        for first, *second in generator.sample(chosen, int(share * len(chosen))):
            arguments = overload.ready(example)
            first.apply(arguments)
            try:
                for change in second:
                    change.apply(arguments)
            except (RuntimeError, LookupError, AttributeError, TypeError):
                continue  # the first change left it nothing to work on
            label = ", ".join(change.label for change in (first, *second))
            yield f"example {number}, {label}", arguments, (
                None if second else first.must
            )


def faults(overload, calls, announce):
    """`announce` is told of each call before it is made."""
    for label, arguments, must in calls:
        announce(label)
        try:
            judge(overload, overload.function, arguments, must)
        except Fault as fault:
            yield f"{label}: {fault}"


def walk(name, announce):
    overload = Overload(name)
    return list(faults(overload, spoilt_calls(overload), announce))


def walk_vast_calls(announce):
    found = []
    for name, example, is_valid in vast_calls():
        overload = Overload(name)
        call = (
            name,
            bind(overload.schema, example),
            Must.SUCCEED if is_valid else Must.FAIL,
        )
        found += faults(overload, [call], announce)
    return found
