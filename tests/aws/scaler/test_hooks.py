"""before_serving and before_stop."""

import contextlib

import pytest

from dev.sim.cloud import AwsError, Crash, Hang
from tests.aws.scaler.support import acted, always_a_problem, fail, history, ids, row

BEFORE_SERVING, BEFORE_STOP = {"before_serving": "ready"}, {"before_stop": "finish"}


def send_one_away(world, script, **hooks):
    world.deploy(hooks=BEFORE_STOP | hooks)
    world.ssm.scripts["finish"] = lambda _: script
    world.add_fleet(3, 1)
    group = world.add_group(delay=30)
    world.command("pin", size=2, duration="1d")
    (leaving,) = acted(world.run(1), "drain")
    return world.ec2.machines[leaving], group


def reasons(world, action):
    return [entry["reason"] for entry in history(world, action)]


def test_an_instance_is_drained_then_finishes_its_work_and_only_then_is_stopped(world):
    leaving, _ = send_one_away(world, (20 * 60, True))
    world.run(19)
    assert [row(world, leaving)[key] for key in ("phase", "note")] == [
        "finishing",
        "before_stop is running",
    ]

    assert acted(world.run(4), "stop") == [leaving.id]
    assert reasons(world, "stop") == reasons(world, "hook_succeeded") == ["before_stop succeeded"]
    assert len(world.ssm.invocations) == 1


@pytest.mark.parametrize("enforced", [True, False], ids=["by the agent", "by the scaler"])
def test_at_the_timeout_it_is_stopped(world, enforced):
    leaving, _ = send_one_away(world, (10**6, True), timeout=600)
    world.ssm.timeout = 600 if enforced else 10**7

    assert not acted(world.run(10), "stop")
    assert acted(world.run(4), "stop") == [leaving.id]
    assert "did not end within 10m" in reasons(world, "stop")[0]


@pytest.mark.parametrize(("silent", "words"), [(False, "ended as Failed"), (True, "not answer")])
def test_if_it_fails_or_never_arrives_the_instance_keeps_running(world, silent, words):
    leaving, _ = send_one_away(world, (5, False))
    world.ssm.silent = ids(world.fleet) if silent else set()
    answers = world.run(55)
    assert always_a_problem(answers[8:], words)
    assert leaving in world.running
    assert len(world.ssm.invocations) == len(reasons(world, "hook_failed")) == 1

    world.ssm.silent, world.ssm.scripts = set(), {}
    assert acted(world.run(20), "stop") == [leaving.id]


def test_one_that_systems_manager_does_not_know_goes_back_to_work(world):
    leaving, _ = send_one_away(world, (5, True))
    world.ssm.unmanaged = {leaving.id}
    answers = world.run(20)

    assert leaving in world.serving
    assert len(world.running) == 2
    assert always_a_problem(answers[1:], "InvalidInstanceId")


def test_a_stop_that_is_refused_after_the_hook_is_tried_each_hour(world):
    leaving, _ = send_one_away(world, (5, True))
    leaving.stop_error = "OperationNotPermitted"
    world.run(10)
    leaving.stop_error = None
    assert not acted(world.run(50), "stop")
    assert row(world, leaving)["phase"] == "finishing"
    assert acted(world.run(10), "stop") == [leaving.id]


def test_a_broken_hook_does_not_take_every_instance_out_of_service(world):
    world.deploy(hooks=BEFORE_STOP)
    world.ssm.scripts["finish"] = lambda _: (1, False)
    world.add_fleet(8)
    world.cpu = 2

    assert world.run(90)[-1]["serving"] == 6


def test_when_load_returns_one_that_was_told_to_stop_does_not_count(world):
    leaving, group = send_one_away(world, (30 * 60, True))
    world.run(3)
    world.command("pin", size=3)
    answers = world.run(8)

    assert acted(answers, "start") == [world.fleet[3].id]
    assert leaving.id not in group.members(world.cloud.now)


def test_nothing_is_stopped_or_sent_again_while_commands_cannot_be_read(world):
    send_one_away(world, (10**6, True), timeout=300)
    world.run(1)
    fail(world, "ListCommandInvocations")

    assert not acted(world.run(15), "stop")
    assert len(world.ssm.invocations) == 1


def test_before_serving_runs_after_each_start_and_before_registration(world):
    world.deploy(hooks=BEFORE_SERVING)
    world.ssm.scripts["ready"] = lambda _: (12 * 60, True)
    spare = world.add_fleet(2, 1)[2]
    group = world.add_group(delay=30)
    world.command("pin", size=3)
    world.run(15)
    assert spare.id not in group.members(world.cloud.now)
    assert row(world, spare)["note"].startswith("before_serving is running")
    world.run(6)
    assert spare in world.serving

    for size in (2, 3):
        world.command("pin", size=size)
        world.run(6)
    assert len(world.ssm.invocations) == 2


@pytest.mark.parametrize("hooks", [BEFORE_SERVING, BEFORE_SERVING | BEFORE_STOP])
@pytest.mark.parametrize("fault", ["fails", "hangs", "silent", "unmanaged"])
def test_if_before_serving_does_not_succeed_another_is_started(world, fault, hooks):
    world.deploy(hooks=hooks | {"timeout": 300}, min_instances=3)
    _, _, dud, spare = world.add_fleet(2, 2)
    group = world.add_group()
    script = {"fails": (5, False), "hangs": (10**6, True)}.get(fault)
    world.ssm.scripts["ready"] = lambda machine: script if machine is dud else (5, True)
    if not script:
        getattr(world.ssm, fault).add(dud.id)
    for _ in range(25):
        world.run(1)
        assert dud.id not in group.members(world.cloud.now)

    assert spare in world.serving
    assert reasons(world, "hook_failed")[-1].startswith("before_serving")
    # Without an agent, nothing can show that before_stop has let its work finish.
    assert (dud in world.running) == ("before_stop" in hooks and not script)


def test_a_broken_release_is_not_tried_again_and_again(world):
    world.deploy(hooks=BEFORE_SERVING, min_instances=3)
    world.ssm.scripts["ready"] = lambda _: (5, False)
    world.add_fleet(2, 1)
    answers = world.run(90)

    assert len(acted(answers, "start")) <= 5
    assert max(answer["serving"] for answer in answers) == 2


@pytest.mark.parametrize(("hook", "size"), [(BEFORE_SERVING, 4), (BEFORE_STOP, 2)])
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("failure", [Crash, Hang])
def test_a_hook_runs_once_whatever_befalls_the_call(world, failure, when, hook, size):
    world.deploy(hooks=hook)
    world.add_fleet(3, 1)
    world.command("pin", size=size)

    def strike(call):
        if call.operation == "SendCommand":
            getattr(world.cloud, when).remove(strike)
            raise failure

    getattr(world.cloud, when).append(strike)
    for _ in range(14):
        with contextlib.suppress(Crash):
            world.run(1)

    assert not getattr(world.cloud, when)
    assert len(world.ssm.invocations) == 1
    assert world.invoke()["serving"] == len(world.running) == size


def test_observing_sends_no_command(world):
    world.deploy(hooks=BEFORE_SERVING | BEFORE_STOP, observe_only=True)
    world.add_fleet(4, 1)[4].start(world.cloud.now)
    world.cpu = 2
    world.run(20)

    assert history(world, "before_serving")[0]["observed_only"]
    assert not world.ssm.invocations


def test_one_that_stayed_registered_while_it_was_off_waits_for_before_serving_too(world):
    world.deploy(hooks=BEFORE_SERVING, min_instances=3)
    world.ssm.scripts["ready"] = lambda _: (300, True)
    spare = world.add_fleet(2, 1)[2]
    world.add_group().attach(spare)
    world.run(2)
    for _ in range(6):
        assert spare not in world.serving
        world.run(1)
    world.run(5)

    assert spare in world.serving


def test_the_idlest_are_the_ones_told_to_stop(world):
    world.deploy(hooks=BEFORE_STOP)
    fleet = world.add_fleet(4)
    world.cpu_of = {machine.id: cpu for machine, cpu in zip(fleet, (30, 30, 2, 2), strict=True)}
    world.cpu = 0

    assert set(acted(world.run(8), "before_stop")) == ids(fleet[2:])


def test_a_timeout_is_not_reported_as_an_instance_that_keeps_running(world):
    world.cpu = 60
    send_one_away(world, (10**6, True), timeout=300)
    answers = world.run(10)

    assert acted(answers, "stop")
    assert not [
        problem for answer in answers for problem in answer["problems"] if "before_stop" in problem
    ]
    assert reasons(world, "hook_failed") == ["before_stop did not end within 5m"]


@pytest.mark.parametrize("change", [{}, {"hooks": BEFORE_STOP | {"timeout": 60}}])
def test_a_hook_keeps_its_time_when_an_apply_removes_or_changes_it(world, change):
    leaving, _ = send_one_away(world, (10**6, True), timeout=80 * 60)
    world.run(3)
    world.deploy(**change)
    if not change:
        fail(world, "ListCommandInvocations", "AccessDenied")  # The role has lost it.

    assert not acted(world.run(75), "stop")
    assert acted(world.run(8), "stop") == [leaving.id]


def test_a_change_to_observing_in_mid_hook_is_no_problem(world):
    world.cpu = 60
    leaving, _ = send_one_away(world, (300, True))
    world.run(3)
    world.deploy(hooks=BEFORE_STOP, observe_only=True)
    mend = fail(world, "ListCommandInvocations", "AccessDenied")
    assert not always_a_problem(world.run(5), "AccessDenied")

    mend()
    world.deploy(hooks=BEFORE_STOP)
    assert acted(world.run(1), "stop") == [leaving.id]


@pytest.mark.parametrize("held", ["observing", "paused"])
def test_instances_that_were_restarted_while_the_scaler_stood_by_are_not_drained(world, held):
    world.deploy(hooks=BEFORE_SERVING, observe_only=held == "observing")
    fleet = world.add_fleet(3)
    world.add_group()
    world.cpu = 60
    if held == "paused":
        world.command("pause", duration="20m")
    world.run(1)
    for machine in fleet:
        machine.start(world.cloud.now)
    assert world.run(18)[-1]["serving"] == (3 if held == "observing" else 0)
    world.deploy(hooks=BEFORE_SERVING)
    answers = world.run(5)

    assert not acted(answers, "drain")
    assert answers[-1]["serving"] == 3


def test_before_stop_is_run_again_after_a_maintenance_window_which_may_have_rebooted_it(world):
    leaving, _ = send_one_away(world, (300, True))
    world.run(3)
    window = {"days": [0], "start_minute": 5, "end_minute": 20, "time_zone": "UTC"}
    world.deploy(hooks=BEFORE_STOP, maintenance_windows=[window])

    assert not acted(world.run(19), "stop")
    assert acted(world.run(5), "stop") == [leaving.id]
    assert len(reasons(world, "hook_succeeded")) == 2


def test_a_destroy_names_a_worker_that_was_told_to_stop(world):
    world.deploy(hooks=BEFORE_STOP)
    world.ssm.scripts["finish"] = lambda _: (600, True)
    world.add_fleet(3)
    world.command("pin", size=2)
    (leaving,) = acted(world.run(3), "before_stop")

    (left,) = world.invoke({"tf": {"action": "delete"}})["left"]
    assert leaving in left


@pytest.mark.parametrize("code", ["InternalServerError", "504"])
def test_a_hook_is_not_sent_again_after_an_error_that_may_have_followed_its_delivery(world, code):
    world.deploy(hooks=BEFORE_STOP)
    world.add_fleet(4)
    world.command("pin", size=2)

    def strike(call):
        if call.operation == "SendCommand":
            world.cloud.after.remove(strike)
            raise AwsError(code)

    world.cloud.after.append(strike)

    assert len(acted(world.run(6), "stop")) == len(world.ssm.invocations) == 2


def test_a_send_that_is_throttled_blames_no_instance(world):
    world.deploy(hooks=BEFORE_STOP)
    world.add_fleet(4)
    world.cpu = 60
    world.command("pin", size=2)
    mend = fail(world, "SendCommand", "ThrottlingException")
    world.run(2)
    mend()
    answers = world.run(6)

    assert len(acted(answers, "stop")) == 2
    assert not answers[-1]["problems"]
