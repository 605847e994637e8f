import json
from pathlib import Path

import pytest
import typer
import yaml
from typer.testing import CliRunner

from alarmloop.scaler.core.signals.slots import DEFAULT_SLOT
from alarmloop_cli.errors import UserError
from alarmloop_cli.score import score

REFERENCE = json.loads((Path(__file__).parents[2] / "fixtures/scaler/scores.json").read_text())
ROW = {"slot": "00", "state": "OK", "comparison": "GreaterThanThreshold", "threshold": 75}
FLEET = {
    "slots": {"00": DEFAULT_SLOT},
    "serving_instances": 2,
    "alarms": [ROW | {"instance": name, "value": 60, "age_s": 0} for name in ("i-1", "i-2")],
}
TYPED = f"""\
# The web fleet
Slots:
  00: {DEFAULT_SLOT}
  01:
Serving Instances: "2"
alarms:
  - {{slot: 0, instance: i-1, state: ok, value: 60%}}
  -
  - {{slot: cloudwatch.alarm00.configuration_url, Value: " 6e1 ", age_s: ~}}
"""


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(score)

    def run(content, *options):
        if isinstance(content, dict):
            content = json.dumps(content)
        (tmp_path / "fleet").write_bytes(content.encode() if isinstance(content, str) else content)
        return CliRunner().invoke(app, [str(tmp_path / "fleet"), *options], catch_exceptions=False)

    return run


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["name"])
def test_the_reference_scores_hold(run, case):
    expect = case["expect"]
    if expect.get("refused"):
        with pytest.raises(UserError):
            run(case["input"])
        return
    found = json.loads(run(case["input"], "--json").stdout)
    if "score" in expect:
        assert found["score"] == pytest.approx(expect["score"], abs=1e-6)
    else:
        assert expect["score_above"] < found["score"] < expect["score_below"]
    if "direction" in expect:
        assert found["direction"] == expect["direction"]


@pytest.mark.parametrize(
    "content",
    [
        FLEET,
        {"name": "web", "snapshot": FLEET},
        json.dumps(FLEET, indent="\t").encode("utf-8-sig"),
        yaml.safe_dump(FLEET).replace("\n", "\r\n").encode("utf-16"),
        TYPED,
        f"# Größe\n{yaml.safe_dump(FLEET)}".encode("cp1252"),
    ],
    ids=["json", "status", "tabs-and-bom", "utf-16-yaml", "typed", "windows-1252"],
)
def test_a_file_scores_the_same_however_it_was_saved(run, content):
    found = json.loads(run(content, "--json").stdout)

    assert (found["score"], found["direction"]) == (0.8008, "hold")
    assert [slot["share"] for slot in found["slots"]] == [0.8008]


@pytest.mark.parametrize(
    ("slot", "row", "serving", "expected"),
    [
        ("sqs:jobs,PerInstance=5", {"queue": "jobs", "value": 16}, 4, (0.8, "hold")),
        ("sqs:jobs,PerInstance=5", {"slot": "00", "value": 1}, 0, (1.2, "out")),
        ("sqs:jobs,PerInstance=5", {"queue": "jobs", "value": 0}, 0, (0, "in")),
        ("sqs:jobs,PerInstance=5", None, 4, (0, "hold")),
        ("alarmname:q,PerInstance=10", ROW | {"state": "ALARM", "value": 25}, 5, (0.5, "in")),
        ("alarmname:q,PerInstance=10,BaselineThreshold=2", ROW | {"value": 26}, 3, (1, "out")),
    ],
)
def test_a_total_is_scored_by_what_one_instance_handles(run, slot, row, serving, expected):
    fleet = {"slots": {"00": slot}, "serving_instances": serving, "alarms": [row]}
    found = json.loads(run(fleet, "--json").stdout)

    assert (found["score"], found["direction"]) == expected


def test_a_low_total_that_would_wake_an_empty_fleet_is_pointed_out(run):
    fleet = {"slots": {"00": "alarmname:q,BaselineThreshold=0"}, "alarms": [ROW | {"value": 1}]}

    assert "starts one" in run(fleet | {"serving_instances": 0}).stderr
    assert run(fleet | {"serving_instances": 1}).stderr == ""


def test_the_table_names_a_slot_without_data_and_keeps_names_as_text(run):
    shown = run({**FLEET, "slots": {"00": DEFAULT_SLOT, "01": "alarmname:[red]\x1b"}, "alarms": []})

    assert "no data" in shown.stdout
    assert r"alarmname:[red]\x1b" in shown.stdout
    assert "Score 0.000: hold, since a fleet never shrinks without data" in shown.stdout


def test_what_a_changed_slot_leaves_behind_is_pointed_out(run):
    lower = {**FLEET, "slots": {"00": DEFAULT_SLOT.replace("75", "50")}}

    assert "not the 50" in run(lower).stderr
    assert "2 of the alarms belong to no slot" in run({**FLEET, "slots": {"00": "ignore:"}}).stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("- 1", "must be a mapping"),
        ("slots: [", "neither JSON nor YAML"),
        (r'slots: {0: "alarmname:\U00110000"}', "escape in it is no character"),
        (r'slots: {0: "alarmname:\UFFFFFFFF"}', "escape in it is no character"),
        (FLEET | {"slots": {"00": "alarmname:\ud800"}}, "escape in it is no character"),
        (r'slots: {0: "file:C:\Users\kim.yaml"}', "neither JSON nor YAML"),
        ("[" * 100_000, "nests too deeply"),
        (" " * (9 << 20), "limit of 8 MB"),
        pytest.param(TYPED + "  - {slot: 0, value: 60}\n" * 160_000, "YAML is 1 MB", id="long"),
        pytest.param(json.dumps(FLEET | {"alarms": [{}] * 20_001}), "limit is 20,000", id="rows"),
        (FLEET | {"serving_instances": 1.5}, "serving_instances must be a whole number"),
        (FLEET | {"serving": 2}, "has the key 'serving'"),
        (FLEET | {"slots": {"00": "internal:cpu.yaml"}}, "the built-in files are"),
        (FLEET | {"alarms": [ROW | {"value": "62,5"}]}, "alarm 1: value must be a number"),
        (FLEET | {"alarms": [ROW | {"state": "firing"}]}, "alarm 1: state is 'firing'"),
        (FLEET | {"alarms": [{"value": 1}]}, "needs a slot or an alarm_name"),
        (FLEET | {"alarms": [ROW, ROW | {"threshold": 50}]}, "differ in threshold"),
        (FLEET | {"alarms": FLEET["alarms"] * 2}, "listed twice"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_bad_file_is_refused_with_its_cause(run, content, message):
    with pytest.raises(UserError, match=message):
        run(content)
