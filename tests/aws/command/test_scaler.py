import pytest

from alarmloop_cli import output
from tests.aws.scaler.support import external_alarm


def test_status_shows_the_score_each_slot_and_each_instance(run, scaler):
    scaler.cpu = 60
    scaler.run(5)
    out = run("scaler", "status").out
    assert "0.80 (out at 1.00, in below 0.66)" in out
    assert "2 of 2" in out
    assert all(machine.id in out for machine in scaler.fleet)


def test_status_cuts_no_id_or_heading_in_a_narrow_terminal(run, scaler, monkeypatch):
    monkeypatch.setattr(output, "_PIPED_WIDTH", 60)
    scaler.fleet[0].tags["alarmloop:excluded"] = "true"
    words = run("scaler", "status").out.split()
    assert {"Threshold", "excluded", *(machine.id for machine in scaler.fleet)} <= set(words)
    assert not {"Weight", "Priority"} & set(words)


def test_status_names_a_slot_without_data_and_ticks_that_stopped(run, scaler):
    scaler.run(1)
    scaler.cloud.sleep(600)
    warnings = run("scaler", "status").err
    assert "slot 00: no data" in warnings
    assert "ticks have stopped" in warnings


def test_status_shows_types_and_capacity(run, scaler):
    scaler.fleet[0].type, scaler.load = "m5.2xlarge", 1.2
    scaler.run(5)
    out = run("scaler", "status").out
    assert "4 vCPUs serving, 3.2 needed (load is spread evenly" in out
    assert {"m5.2xlarge", "Weight"} <= set(out.split())


@pytest.mark.parametrize("round_robin", [True, False])
def test_a_saved_fleet_scores_the_same_offline(run, scaler, tmp_path, round_robin):
    scaler.deploy({"01": "alarmname:requests,PerInstance=100"})
    external_alarm(scaler, "requests", lambda: 20)
    scaler.fleet[0].type, scaler.load, scaler.round_robin = "m5.2xlarge", 1, round_robin
    scaler.run(5)
    live = run("scaler", "status", "--json", "--save", tmp_path / "fleet.json").json
    offline = run("scaler", "score", tmp_path / "fleet.json", "--json").json
    assert offline["score"] == pytest.approx(live["formula_score"])


def test_a_pin_and_what_it_caused_are_in_the_history_oldest_first(run, scaler):
    assert "Nothing was done" in run("scaler", "history").out
    assert "Pinned at 4 until" in run("scaler", "pin", 4, "--for", "2h", "--note", "launch").out
    scaler.run(1)
    assert "pin has ended" in run("scaler", "resume").out
    entries = run("scaler", "history", "--json").json["entries"]
    assert [entry["action"] for entry in entries] == ["pin", "start", "resume"]
    assert "launch" in run("scaler", "history").out


def test_a_pause_shows_in_the_status(run, scaler):
    run("scaler", "pause", "--for", "30m")
    assert "Paused until" in run("scaler", "status").out


def test_status_names_the_limit_on_the_size_by_its_code(run, scaler):
    run("scaler", "pin", 4)
    assert "pin: pinned at 4 by" in run("scaler", "status").out
    assert run("scaler", "status", "--json").json["limited_by"][0]["code"] == "pin"
