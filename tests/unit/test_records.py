import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

import pytest

from alarmloop import records
from alarmloop.records import Learnt


class Colour(StrEnum):
    RED = "red"


class Part(NamedTuple):
    name: str
    colour: Colour | None = None


@dataclass(frozen=True)
class Whole:
    parts: Mapping[str, Part] = field(default_factory=dict)
    changes: tuple[tuple[float, int], ...] = ()
    spares: Sequence[Part] = ()
    names: frozenset[str] = frozenset()
    limit: int | Literal["auto"] | None = "auto"


def forecaster(size):
    class Model(NamedTuple):
        weights: tuple[float, ...] = (0.0,) * size

    class State(NamedTuple):
        pinned: int = 0
        model: Learnt[Model] = Model()

    return State, Model


def test_a_record_comes_back_as_it_was():
    part = Part("é", Colour.RED)
    whole = Whole({"a": part}, ((1.5, 2),), (part,), frozenset("ba"), None)
    opened = records.loads(Whole, records.dumps(whole))
    assert opened == whole
    assert opened.parts["a"].colour is Colour.RED


def test_fields_are_stored_by_name_without_their_defaults():
    assert json.loads(records.dumps(Whole(spares=(Part("a"),)))) == {
        "format": records.FORMAT,
        "spares": [{"name": "a"}],
    }


def test_a_field_that_is_gone_is_ignored_in_a_record_but_refused_in_settings():
    assert records.loads(Part, '{"format": 2, "name": "a", "size": 1}') == Part("a")
    with pytest.raises(ValueError, match="Part has no setting size"):
        records.build(Whole, {"parts": {"a": {"name": "a", "size": 1}}})


@pytest.mark.parametrize(("stored_as", "name"), [(1, "a12"), (2, "a2"), (3, "a")])
def test_a_record_passes_each_migration_from_its_own_format_on(stored_as, name):
    migrations = {
        2: lambda old: {"name": old["name"] + "2"},
        1: lambda old: {"name": old["name"] + "1"},
    }
    text = json.dumps({"format": stored_as, "name": "a"})
    assert records.loads(Part, text, migrations).name == name


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="format 4"):
        records.loads(Part, '{"format": 4, "name": "a"}')


def test_learnt_data_of_another_shape_starts_afresh_and_nothing_else_is_lost():
    state, model = forecaster(2)
    text = records.dumps(state(5, model((1.0, 2.0))))
    assert records.loads(forecaster(2)[0], text) == (5, ((1.0, 2.0),))
    assert records.loads(forecaster(3)[0], text) == (5, ((0.0, 0.0, 0.0),))
    assert records.loads(state, '{"format": 1, "pinned": 5, "model": [1, 2]}') == (5, model())
