"""Changes whose effect on each consumer was recorded by registering them with torch."""

import json
from pathlib import Path

import pytest
import yaml

from support.paths import TORCH_YAML, outside_data

CASES = {
    case["name"]: case
    for case in json.loads(Path(__file__).with_name("schema-changes.json").read_text())
}


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_is_right(name, compare):
    case = CASES[name]
    outcome = compare(case["old"], case["new"])
    named = {consumer for found in outcome.findings for consumer in found["breaks"]}
    assert outcome.code == (1 if case["breaks"] else 0)
    assert named >= set(case["breaks"])
    assert bool(outcome.findings) == bool(case["breaks"])
    for found in outcome.findings:
        assert all(
            found[key] for key in ("operator", "line", "call", "message", "help")
        )


def test_a_split_breaks_only_those_who_name_the_overload(compare):
    case = CASES["quantized_lstm_split"]
    (found,) = compare(case["old"], case["new"]).findings
    assert (found["rule"], found["operator"]) == ("overload-removed", "quantized_lstm")
    assert (found["breaks"], found["silent"]) == (["overload", "export"], False)
    assert found["call"].startswith("torch.ops.demo.quantized_lstm.default(x, [x, x], ")
    assert found["message"] == (
        "the unnamed overload `quantized_lstm` is gone: Python and TorchScript calls now"
        " run `quantized_lstm.tensor`, but `quantized_lstm.default`, C++ lookups by name"
        " and saved `torch.export` programs find nothing"
    )
    assert found["help"] == (
        "keep the unnamed overload,"
        " or add `formerly: quantized_lstm` to `quantized_lstm.tensor`"
    )


def test_formerly_mends_the_split_only_on_the_right_overload(compare):
    case = CASES["quantized_lstm_split"]
    tensor, data = case["new"]
    former = {"formerly": "quantized_lstm"}
    assert compare(case["old"], [tensor | former, data]).findings == []
    assert compare(case["old"], [data, tensor | former]).findings == []
    assert compare(case["old"], [tensor, data | former]).code == 1


def overload_names(file):
    entries = yaml.load(file.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    written = {entry["func"].partition("(")[0] for entry in entries}
    derived = (entry["autogen"].split(", ") for entry in entries if "autogen" in entry)
    return written.union(*derived)


def test_a_release_of_torch_reports_exactly_the_overloads_that_it_lost(project):
    old = outside_data("yaml/pytorch-2.12.yaml")
    outcome = project.run("compat", TORCH_YAML, "--against", old, "--format", "json")
    removed = {
        found["operator"]
        for found in outcome.findings
        if found["rule"] in ("operator-removed", "overload-removed")
    }
    assert outcome.code == 1
    assert removed == overload_names(old) - overload_names(TORCH_YAML)
