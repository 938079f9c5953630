"""Changes operators at random, makes the calls, and holds the checker to the result."""

import json
import random
from dataclasses import dataclass
from functools import partial

import pytest
import torch

from compat.oracle import libraries, registered
from compat.oracle.libraries import CONVERTED_BY_SCRIPT, NUMBERS, ONE_ELEMENT
from compat.oracle.registered import Registered, is_same
from opsmith.compat.compare import backward
from opsmith.compat.forward import forward
from opsmith.diagnostics import Report, Source
from opsmith.read import read_library

SEEDS = range(400)
SAVED_SEEDS = range(60)
CALLS_OF_EACH_OVERLOAD = 12
CONSUMER_OF_WAY = {"overload": "overload", "packet": "python", "generated": "python"}
if registered.HAS_TORCHSCRIPT:
    CONSUMER_OF_WAY["torchscript"] = "torchscript"


@dataclass
class Trial:
    seed: int
    old: list
    new: list
    findings: list
    broken: dict
    """For each consumer that torch was seen to fail, one call that shows it."""

    def misses(self, disabled=None):
        kept = [finding for finding in self.findings if finding.rule.name != disabled]
        named = {consumer for finding in kept for consumer in finding.breaks}
        schemas = [[each.schema for each in side] for side in (self.old, self.new)]
        return [
            (self.seed, consumer, call, *schemas)
            for consumer, call in self.broken.items()
            if consumer not in named
        ]


def read(overloads):
    report = Report()
    source = Source("random", json.dumps([overload.entry for overload in overloads]))
    library = read_library([source], "demo", report)
    assert not report.error_count, report.diagnostics
    return library


def stand_ins(call):
    return [p for p, value in call.values if p.type in NUMBERS and value == ONE_ELEMENT]


def is_protected(way, call, after):
    """A tensor that stands for a number only counts if it now arrives as a tensor."""
    pairs = {(parameter.type, value) for parameter, value in call.values}
    if way == "torchscript" and pairs & CONVERTED_BY_SCRIPT:
        return False
    if not stand_ins(call):
        return True
    given = sum(value == ONE_ELEMENT for _, value in call.values)
    arrived = list(after.values.values()).count("tensor(7)") if after else 0
    return arrived == given and way != "overload"


def trial(seed):
    generator = random.Random(seed)
    old, new = libraries.random_change(generator)
    sides = Registered(old), Registered(new)
    broken = {}
    for overload in old:
        for call in libraries.calls_of(overload, generator, CALLS_OF_EACH_OVERLOAD):
            for way, consumer in CONSUMER_OF_WAY.items():
                if consumer in broken:
                    continue
                was, now = (partial(s.function, way, overload, call) for s in sides)
                before = sides[0].observe(was)
                if before is None or before.overload is not overload:
                    continue
                after = sides[1].observe(now)
                if not is_same(before, after, old, new) and is_protected(
                    way, call, after
                ):
                    broken[consumer] = f"{way}: {overload.name}{call}"
    return Trial(seed, old, new, backward(read(old), read(new)), broken)


@pytest.fixture(scope="module")
def trials():
    return [trial(seed) for seed in SEEDS]


def test_every_consumer_that_torch_breaks_is_named(trials):
    assert [miss for each in trials for miss in each.misses()] == []


@pytest.mark.parametrize(
    "rule",
    [
        *("operator-removed", "overload-removed", "call-captured", "argument-added"),
        *("argument-removed", "argument-renamed", "argument-moved", "default-changed"),
        *("argument-keyword-only", "argument-type-changed", "default-removed"),
        *("mutability-changed", "returns-changed", "aliasing-changed"),
        "dispatch-key-removed",
    ],
)
def test_the_property_fails_without(rule, trials):
    assert any(each.misses(disabled=rule) for each in trials)


def test_the_trials_hold_safe_changes_that_the_checker_passes(trials):
    safe = [each for each in trials if not each.broken]
    passed = [each for each in safe if not each.findings]
    assert len(safe) > len(trials) / 5
    # The rest break calls that were not drawn, or that a sibling had hidden.
    assert len(passed) > len(safe) * 0.85


def test_a_captured_call_is_one_that_torch_gives_to_another_kernel(trials):
    checked = 0
    for each in trials:
        for finding in each.findings:
            if finding.rule.name != "call-captured":
                continue
            way = "packet" if finding.call.startswith("torch.ops") else "generated"
            way = way if "python" in finding.breaks else "torchscript"
            if way in CONSUMER_OF_WAY:
                call = finding.call[finding.call.index("(") :]
                before, after = (
                    side.observe(partial(side.function, way, None, call))
                    for side in (Registered(each.old), Registered(each.new))
                )
                assert before.overload.name == finding.operator, finding
                assert after is None or after.overload.name != finding.operator, finding
                checked += 1
    assert checked > 10


def saved_program_breaks(saver, loader, generator):
    """The consumers whose programs, saved with one library, change with the other."""
    source, target = Registered(saver), Registered(loader)
    broken = {}
    for overload in saver:
        calls = libraries.calls_of(overload, generator, CALLS_OF_EACH_OVERLOAD)
        calls = [call for call in calls if not stand_ins(call)]
        for way, makers in (
            ("export", _exported(source, target, overload, calls)),
            ("torchscript", _scripted(source, target, overload, calls)),
        ):
            for call, was, now in makers:
                before = source.observe(was)
                if before is None or before.overload is not overload:
                    continue
                after = target.observe(now)
                if not is_same(before, after, saver, loader) and is_protected(
                    way, call, after
                ):
                    broken[way] = f"{overload.name}{call}"
    return broken


def _exported(source, target, overload, calls):
    # A complex number cannot be saved, and a constant tensor slows the export down.
    usable = [c for c in calls if "7j" not in str(c) and ONE_ELEMENT not in str(c)]
    for call in usable[:1]:
        text = source.source("export", overload, call)
        if source.observe(partial(eval, f"lambda x: {text}", {"torch": torch})):
            load = partial(registered.load_exported, registered.export(text))
            old, new = source.namespace, target.namespace
            yield call, partial(load, old, old), partial(load, old, new)


def _scripted(source, target, overload, calls):
    """A saved module is its printed code, which loading compiles again."""

    def reloaded(call, namespace):
        code = source.function("torchscript", overload, call).code
        code = code.replace(f"ops.{source.namespace}", f"torch.ops.{namespace}")
        return torch.jit.CompilationUnit(code).run

    for call in calls if registered.HAS_TORCHSCRIPT else ():
        yield call, *(partial(reloaded, call, s.namespace) for s in (source, target))


def test_saved_programs_break_only_where_both_directions_say():
    seen = set()
    for seed in SAVED_SEEDS:
        generator = random.Random(seed)
        saver, loader = libraries.random_change(generator)
        broken = saved_program_breaks(saver, loader, generator)
        seen |= set(broken)
        upgrade = backward(read(saver), read(loader))
        downgrade = forward(baseline=read(loader), current=read(saver))
        for findings in (upgrade, downgrade):
            assert Trial(seed, saver, loader, findings, broken).misses() == []
    assert seen == {"export", "torchscript"} & {"export", *CONSUMER_OF_WAY}
