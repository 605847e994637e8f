"""Reads the fleet: its instances, their health and their target groups."""

from alarmloop import aws, clock
from alarmloop.scaler.core.fleet import Fleet, Instance
from alarmloop.scaler.core.lifecycle import survey
from alarmloop.scaler.core.state import State
from alarmloop.scaler.services import ec2
from alarmloop.scaler.services.deployment import Deployment
from alarmloop.scaler.services.targets import TargetGroups


class Observation:
    """A read that fails, other than of the instances themselves, is a fault of the fleet."""

    fleet: Fleet

    def __init__(self, deployment: Deployment, state: State) -> None:
        self._settings, self._roster = deployment.settings, state.roster
        self._faults: list[str] = []
        self.now = clock.now()
        tagged = ec2.describe(deployment)
        self.hands_off = [host for host in tagged if host.hands_off]
        self.hosts = {host.instance.id: host for host in tagged if not host.hands_off}
        self.groups: TargetGroups | None = None
        try:
            self.groups = TargetGroups(deployment, list(self.hosts.values()), state.ports)
        except aws.AWS_ERRORS as error:
            self._fault("the target groups", error)
        else:
            state.ports = self.groups.ports
        impaired = self._impaired()
        self._survey([self._complete(host.instance, impaired) for host in self.hosts.values()])

    def look_in_other_groups(self) -> None:
        """Takes a call for each group of the VPC, so it is left until an instance is to go."""
        found: dict[str, tuple[str, ...]] = {}
        try:
            found = self.groups.other_groups() if self.groups else {}
        except aws.AWS_ERRORS as error:
            self._fault("the VPC's other target groups", error)
        self._survey([one._replace(other_groups=found.get(one.id, ())) for one in self._instances])

    def _complete(self, instance: Instance, impaired: set[str] | None) -> Instance:
        instance = instance._replace(impaired=None if impaired is None else instance.id in impaired)
        if self.groups is None:
            return instance._replace(groups={"": "unknown"})
        return instance._replace(
            groups=self.groups.memberships(instance.id), unrouted=self.groups.unrouted(instance.id)
        )

    def _survey(self, instances: list[Instance]) -> None:
        self._instances = instances
        self.fleet = survey(self._settings, instances, self._roster, self.now, self._faults)

    def _impaired(self) -> set[str] | None:
        running = [key for key, host in self.hosts.items() if host.instance.state == "running"]
        try:
            return ec2.impaired(running)
        except aws.AWS_ERRORS as error:
            self._fault("EC2 status checks", error)
            return None

    def _fault(self, what: str, error: Exception) -> None:
        self._faults.append(f"{what} could not be read: {aws.describe_error(error)}")
