"""What the scaler does with what format 3 stored. Never edit a scene: add another format's.

Each scene's `about` says what was going on.
"""

from dev.sim.scaler.traffic import carry
from tests.aws.scaler.support import acted, history, ids, row
from tests.aws.scaler.test_upgrade import upgrade


def test_a_pause_and_its_history_are_kept_and_the_drain_ends_after_it(world):
    draining = upgrade(world, 3, "paused")[0]

    assert world.command("status")["override"]["note"] == "deploy"
    assert history(world, "drain")[0]["instances"] == [draining.id]
    assert not any(answer["actions"] for answer in world.run(17))
    assert acted(world.run(4), "stop") == [draining.id]


def test_a_refused_start_is_remembered_while_its_replacement_warms_up(world):
    _, _, refused, warming, *_ = upgrade(world, 3, "refused")

    assert "not tried again for 3m" in row(world, refused)["note"]
    assert not acted(world.run(7), "register")
    assert acted(world.run(3), "register") == [warming.id]


def test_each_hook_that_was_running_ends_without_a_second_command(world):
    finishing, *_, warming = upgrade(world, 3, "hooks")
    answers = world.run(8)

    assert (acted(answers, "register"), acted(answers, "stop")) == ([warming.id], [])
    assert acted(world.run(8), "stop") == [finishing.id]
    assert len(world.ssm.invocations) == 2


def test_an_instance_that_was_resuming_skips_its_warm_up_and_so_does_the_next(world):
    fleet = upgrade(world, 3, "resuming")
    for machine in fleet:
        machine.hibernation = True

    assert acted(world.run(2), "register") == [fleet[0].id]
    assert row(world, fleet[1])["note"] == "hibernated"
    world.command("pin", size=3)
    world.run(4)
    assert ids(world.serving) == ids(fleet)


def test_how_load_is_spread_over_mixed_sizes_need_not_be_learnt_again(world):
    for number, machine in enumerate(upgrade(world, 3, "mixed")):
        machine.type = "m5.2xlarge" if number < 2 else "m5.large"
    world.round_robin, world.cpu, world.load = True, None, 4
    for _ in range(3):  # With nothing learnt, these even minutes would be believed at once.
        world.pass_minute()
    capacity = world.run(1)[0]["capacity"]

    assert (capacity["serving"], capacity["spread"]) == (24, "by capacity")


def test_the_forecast_starts_instances_before_the_hourly_job(world):
    upgrade(world, 3, "hourly")
    world.cpu = None
    until_the_hour = carry(world, [2] * 11)

    assert until_the_hour.running[0] == 4 < until_the_hour.running[-1]
    assert any("by the forecast" in answer["reason"] for answer in until_the_hour.answers)


def test_the_size_from_before_a_dip_is_remembered(world):
    upgrade(world, 3, "dip")
    world.cpu = None
    answers = carry(world, [8] * 3).answers

    assert len(acted(answers, "start")) == 10
