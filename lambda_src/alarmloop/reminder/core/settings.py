"""The deployment, as modules/reminder describes it in config.json."""

from dataclasses import replace
from typing import NamedTuple, Self

from alarmloop.reminder.core.alarm import Place
from alarmloop.reminder.core.routes import Rulebook
from alarmloop.reminder.core.setup import Setup


class MemberAccount(NamedTuple):
    account: str
    regions: tuple[str, ...]
    role_arn: str | None  # None for other regions of our own account.


class AckLink(NamedTuple):
    base_url: str
    valid_for: int


class Settings(NamedTuple):
    name: str
    partition: str
    region: str
    account: str
    engine: str
    rulebook: Rulebook
    members: tuple[MemberAccount, ...]
    pickups_per_minute: int
    max_concurrency: int
    history_retention: int
    region_names: dict[str, str]
    health_topic: str | None
    count_sends: bool  # A custom metric costs money, so only the dashboard asks for this one.
    ack_link: AckLink | None
    ledger_table: str
    history_table: str
    outbox_table: str
    queue_url: str
    dead_letter_url: str
    state_machine_arn: str | None

    def with_setup(self, setup: Setup) -> Self:
        return self._replace(rulebook=replace(self.rulebook, setup=setup))

    def region_name(self, code: str) -> str:
        return self.region_names.get(code, code)

    @property
    def topics(self) -> list[str]:
        notified = [destination.topic for destination in self.rulebook.topics]
        return list(dict.fromkeys(filter(None, [*notified, self.health_topic])))

    @property
    def home(self) -> Place:
        return Place(self.partition, self.region, self.account)

    @property
    def places(self) -> list[Place]:
        abroad = [
            Place(self.partition, region, member.account)
            for member in self.members
            for region in member.regions
        ]
        return list(dict.fromkeys([self.home, *abroad]))
