"""`class` entries."""

import copy
import io
import pickle

import pytest
import torch

ROWS = torch.arange(6.0).view(2, 3)


def fields(table):
    others = table.others and [each.tolist() for each in table.others]
    return table.rows.tolist(), table.name, table.sizes, others, table.scale, table.flag


def through_torch_save(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


def loaded(zoo, state):
    table = torch.ScriptObject.__new__(torch.ScriptObject)
    table.__setstate__((state, zoo.Table(ROWS, "").__getstate__()[1]))
    return table


def test_fields_have_names_and_defaults_and_are_read_only(zoo):
    table = zoo.Table(ROWS, name="t", flag=False)
    assert fields(table) == (ROWS.tolist(), "t", [], None, 2.0, False)
    with pytest.raises(RuntimeError, match="set attribute"):
        table.scale = 3.0


def test_an_operator_takes_and_returns_one(zoo):
    result = zoo.old(zoo.Table(ROWS, "t"))
    assert isinstance(result, zoo.Table)
    assert not isinstance(torch.classes.zoo.Counter(1), zoo.Table)
    assert fields(result)[:2] == (ROWS.T.tolist(), "t.T")


@pytest.mark.parametrize(
    "route",
    [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t)), through_torch_save],
)
@pytest.mark.parametrize("rest", [(), ([4, 5], [ROWS, ROWS[0]], 0.5, False), ([], [])])
def test_a_copy_is_whole_and_independent(zoo, route, rest):
    table = zoo.Table(ROWS.clone(), "é", *rest)
    before, copied = fields(table), route(table)
    table.rows.zero_()
    assert isinstance(copied, zoo.Table)
    assert fields(copied) == before


def test_a_state_from_before_a_field_was_added_loads(zoo):
    assert fields(loaded(zoo, (ROWS, "t"))) == fields(zoo.Table(ROWS, "t"))


@pytest.mark.parametrize(
    ("state", "words"),
    [
        (ROWS, "a state must be a tuple"),
        ((ROWS,), "name is missing"),
        ((1, "t"), "rows must be a tensor"),
        ((ROWS, 1), "name must be String, but is Int"),
        ((ROWS, "t", (1.5,)), "sizes's item must be Int"),
        ((ROWS, "t", (), None, 1.0, True, 0), "has 7 fields"),
        ((ROWS[0], "t"), "rows has 1 dimensions"),
        ((ROWS, "t", (0,)), "expected all"),
    ],
)
def test_a_damaged_state_is_refused(zoo, state, words):
    with pytest.raises(RuntimeError, match=f"zoo::Table: .*{words}"):
        loaded(zoo, state)
