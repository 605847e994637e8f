"""Reads the fleet: its instances, their health, their target groups and their hooks.

A read that fails is handed on as a finding, except that of the instances themselves, which raises.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from alarmloop import aws, clock
from alarmloop.durations import MINUTE
from alarmloop.scaler.core.conditions import Condition, Finding
from alarmloop.scaler.core.fleet import hooks
from alarmloop.scaler.core.fleet.census import take_census
from alarmloop.scaler.core.fleet.model import Command, Fleet, Instance, StopChecks
from alarmloop.scaler.core.settings import Deployment, Mode, Override, Settings
from alarmloop.scaler.core.state import EcsNodes, State
from alarmloop.scaler.services import cloudwatch_metrics, ec2, ecs, elb, ssm
from alarmloop.scaler.services.calls import failure_of

_READ_ECS_EVERY = 15 * MINUTE


class Observation(NamedTuple):
    now: float
    mode: Mode
    fleet: Fleet
    hosts: Mapping[str, ec2.Host]
    excluded: Sequence[ec2.Host]
    groups: elb.TargetGroups | None  # None if they could not be read.
    ecs_nodes: EcsNodes


def read_fleet(deployment: Deployment, state: State, override: Override | None) -> Observation:
    settings, now, tagged = deployment.settings, clock.now(), ec2.describe(deployment)
    nodes = _ecs_nodes(tagged, state.ecs_nodes, now)
    tagged = [
        host._replace(excluded=f"it belongs to the ECS cluster {cluster}")
        if (cluster := nodes.clusters.get(host.instance.id))
        else host
        for host in tagged
    ]
    hosts = {host.instance.id: host for host in tagged if not host.excluded}
    failed_reads: list[Finding] = []
    groups = impaired = None
    commands: dict[str, Command] = {}
    with _reading("the target groups", failed_reads):
        groups = elb.TargetGroups(list(hosts.values())).read(deployment, state.registrations)
    with _reading("EC2 status checks", failed_reads):
        impaired = ec2.impaired([host.instance.id for host in _running(hosts)])
    with _reading("the hooks' commands", failed_reads):
        runs = ((key, record.hook) for key, record in state.fleet.records.items())
        commands = ssm.read(
            {key: run for key, run in runs if run and hooks.readable(settings, run)}
        )

    def complete(instance: Instance) -> Instance:
        return instance._replace(
            groups=groups.memberships(instance.id) if groups else {"": "unknown"},
            unrouted=groups.unrouted(instance.id) if groups else False,
            impaired=None if impaired is None else instance.id in impaired,
            command=commands.get(instance.id),
        )

    mode = Mode.at(settings, override, now)
    instances = [complete(host.instance) for host in hosts.values()]
    fleet = take_census(settings, mode, instances, state.fleet, now)._replace(
        failed_reads=failed_reads, missing_groups=groups.not_found if groups else ()
    )
    excluded = [host for host in tagged if host.excluded]
    return Observation(now, mode, fleet, hosts, excluded, groups, nodes)


def with_stop_checks(settings: Settings, seen: Observation, *, with_cpu: bool) -> Observation:
    """Returns the observation with what a stop could harm, which takes many calls to read."""
    running = _running(seen.hosts)
    if not (running and seen.groups):
        return seen
    failed_reads: list[Finding] = []
    checks = StopChecks(failed_reads=failed_reads)
    if not settings.allow_instance_store_loss:
        with _reading("the instance types", failed_reads):
            types = {host.instance.type for host in running}
            checks = checks._replace(types_with_disks=ec2.with_instance_store(types))
    if any(host.has_profile for host in running):  # The ECS agent needs one.
        with _reading("the ECS clusters", failed_reads):
            checks = checks._replace(ecs_clusters=ecs.clusters_by_instance())
    with _reading("the Classic Load Balancers", failed_reads):
        checks = checks._replace(classic_balancers=elb.classic_balancers())
    with _reading("the other target groups", failed_reads):
        checks = checks._replace(other_groups=seen.groups.other_groups())
    if with_cpu and not seen.groups.own:
        serving = [instance.id for instance in seen.fleet.serving]
        cpu, fault = cloudwatch_metrics.newest_cpu(serving, seen.now)
        checks = checks._replace(cpu=cpu, cpu_fault=fault)
    return seen._replace(fleet=seen.fleet._replace(checks=checks))


def _running(hosts: Mapping[str, ec2.Host]) -> list[ec2.Host]:
    return [host for host in hosts.values() if host.instance.state == "running"]


def _ecs_nodes(tagged: Sequence[ec2.Host], earlier: EcsNodes, now: float) -> EcsNodes:
    """Returns the earlier answer if ECS fails. The checks before a stop ask it again."""
    possible = [host.instance.id for host in tagged if host.has_profile]
    if not possible or now - earlier.read_at < _READ_ECS_EVERY:
        return earlier
    try:
        clusters = ecs.clusters_by_instance()
    except aws.AWS_ERRORS:
        return earlier._replace(read_at=now)
    return EcsNodes({key: clusters[key] for key in possible if key in clusters}, now)


@contextmanager
def _reading(what: str, failed_reads: list[Finding]) -> Iterator[None]:
    try:
        yield
    except aws.AWS_ERRORS as error:
        code, words = failure_of(error)
        failed_reads.append(Condition.READ_FAILED.found(what, words, error_code=code))
    except elb.TooManyGroupsError as error:
        failed_reads.append(Condition.READ_FAILED.found(what, error))
