"""What people, pipelines and faults do to a fleet.

Each incident is a generator. It yields how many minutes pass before it goes on.
"""

import math
import random
from collections.abc import Iterator, Sequence

from alarmloop.durations import MINUTE
from dev.sim.cloud import AwsError, Call, Crash, Hang
from dev.sim.scaler.ec2 import Machine
from dev.sim.scaler.workers import BEFORE_STOP, Workers
from dev.sim.scaler.world import World
from dev.soak.scaler.story import Incident
from dev.soak.scaler.timeline import Change, Timeline

BEFORE_SERVING = "fetch-release"
JUST_DONE = 25  # Minutes for which a person relies on what they have done to an instance.

Steps = Iterator[int]


class Incidents:
    def __init__(self, world: World, workers: Workers | None, timeline: Timeline) -> None:
        self._world, self._workers, self._timeline = world, workers, timeline
        self._dice = random.Random(timeline.story.seed)

    def deployment(self, incident: Incident) -> Steps:
        """Takes some of the targets out, waits for their drain, installs, and puts them back."""
        world, (group,) = self._world, self._world.elb.groups.values()
        batch = self._some(self._unclaimed(world.serving)[1:], incident.extent)
        minutes = math.ceil(group.delay / MINUTE) + min(incident.minutes, JUST_DONE)
        world.elb.deregister_targets(group.arn, [{"Id": machine.id} for machine in batch])
        self._note("deregistered", batch, minutes)
        yield minutes
        running = [machine for machine in batch if machine.at(world.cloud.now).state == "running"]
        world.elb.register_targets(group.arn, [{"Id": machine.id} for machine in running])

    def excluded(self, incident: Incident) -> Steps:
        return self._tag("excluded", incident)

    def protected(self, incident: Incident) -> Steps:
        return self._tag("protected", incident)

    def started(self, incident: Incident) -> Steps:
        now = self._world.cloud.now
        off = [machine for machine in self._world.fleet if machine.at(now).state == "stopped"]
        chosen = self._some(self._unclaimed(off), incident.extent / 2)
        for machine in chosen:
            machine.start(now)
        self._note("started", chosen, JUST_DONE)
        yield 0

    def stopped(self, incident: Incident) -> Steps:
        chosen = self._some(self._unclaimed(self._world.serving)[1:], incident.extent / 2)
        for machine in chosen:
            machine.stop(self._world.cloud.now)
        self._note("stopped", chosen, JUST_DONE)
        yield 0

    def maintenance(self, incident: Incident) -> Steps:
        """Patches in the first half of the window, which play.py has put in the settings."""
        yield incident.minutes // 4
        self._world.runaway_cpu += 40
        yield incident.minutes // 4
        self._world.runaway_cpu -= 40

    def runaway(self, incident: Incident) -> Steps:
        cpu = min(100, round(40 + 100 * incident.extent))
        self._world.runaway_cpu += cpu
        yield incident.minutes
        self._world.runaway_cpu -= cpu

    def late_metrics(self, incident: Incident) -> Steps:
        self._world.cloudwatch.delay = round(60 * incident.extent) * MINUTE
        yield incident.minutes
        self._world.cloudwatch.delay = 0

    def zone_outage(self, incident: Incident) -> Steps:
        zone = self._dice.choice(self._world.fleet).zone
        inside = [machine for machine in self._world.fleet if machine.zone == zone]
        self._world.ec2.disrupted_zones = {zone}
        for machine in inside:
            machine.failing_health_checks = True
        yield incident.minutes
        self._world.ec2.disrupted_zones = set()
        for machine in inside:
            machine.failing_health_checks = False

    def failing_calls(self, incident: Incident) -> Steps:
        """Calls fail before or after they take effect, and the function is killed."""

        def trouble(_: Call) -> None:
            roll = self._dice.random() / incident.extent
            if roll < 0.002:
                raise Crash
            if roll < 0.005:
                raise Hang
            if roll < 0.05:
                raise AwsError(self._dice.choice(["InternalError", "ServiceUnavailable"]))

        cloud = self._world.cloud
        cloud.before.append(trouble)
        cloud.after.append(trouble)
        yield incident.minutes
        cloud.before.remove(trouble)
        cloud.after.remove(trouble)

    def no_capacity(self, incident: Incident) -> Steps:
        chosen = self._some(self._world.fleet, incident.extent)
        for machine in chosen:
            machine.start_error = "InsufficientInstanceCapacity"
        yield incident.minutes
        for machine in chosen:
            machine.start_error = ""

    def broken_workers(self, incident: Incident) -> Steps:
        assert self._workers
        return self._among(self._workers.broken, incident)

    def one_group(self, incident: Incident) -> Steps:
        (queue,) = self._world.sqs.queues.values()
        queue.one_group = True
        yield incident.minutes
        queue.one_group = False

    def dead_agents(self, incident: Incident) -> Steps:
        return self._among(self._world.ssm.dead, incident)

    def silent_agents(self, incident: Incident) -> Steps:
        return self._among(self._world.ssm.silent, incident)

    def stop_hook_hangs(self, incident: Incident) -> Steps:
        return self._hook(BEFORE_STOP, incident, math.inf, 0)

    def stop_hook_fails(self, incident: Incident) -> Steps:
        return self._hook(BEFORE_STOP, incident, 5, self._dice.choice([1, 137, 194]))

    def serving_hook_hangs(self, incident: Incident) -> Steps:
        return self._hook(BEFORE_SERVING, incident, math.inf, 0)

    def _hook(self, document: str, incident: Incident, seconds: float, exit_code: int) -> Steps:
        scripts, hit = self._world.ssm.scripts, self._some(self._world.fleet, incident.extent)
        usual, ends_at = scripts[document], self._world.cloud.now + incident.minutes * MINUTE

        def script(machine: Machine) -> tuple[float, int]:
            broken = machine in hit and self._world.cloud.now < ends_at
            return (seconds, exit_code) if broken else usual(machine)

        scripts[document] = script
        yield 0

    def _among(self, affected: set[str], incident: Incident) -> Steps:
        affected |= {machine.id for machine in self._some(self._world.fleet, incident.extent)}
        yield incident.minutes
        affected.clear()

    def _tag(self, what: str, incident: Incident) -> Steps:
        """Tags instances that run, and first those that someone would wonder about."""
        world = self._world
        sent = [sent.machine for sent in world.ssm.invocations if sent.running(world.cloud.now)]
        chosen = self._unclaimed(sent or self._some(world.running, incident.extent / 3))
        for machine in chosen:
            machine.tags[f"alarmloop:{what}"] = "true"
        self._note(what, chosen, incident.minutes)
        yield incident.minutes
        for machine in chosen:
            machine.tags.pop(f"alarmloop:{what}", None)

    def _some(self, machines: Sequence[Machine], share: float) -> list[Machine]:
        return self._dice.sample(machines, math.ceil(len(machines) * share))

    def _unclaimed(self, machines: Sequence[Machine]) -> list[Machine]:
        """Returns those that nobody else is working on."""
        claimed = self._timeline.claimed()
        return [machine for machine in machines if machine.id not in claimed]

    def _note(self, what: str, machines: Sequence[Machine], minutes: int) -> None:
        now = len(self._timeline.minutes)
        span = range(now, now + minutes)
        self._timeline.changes += [Change(what, machine.id, span) for machine in machines]
