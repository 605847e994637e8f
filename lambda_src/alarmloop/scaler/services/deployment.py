"""config.json: the settings, and the names of what Terraform made."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from alarmloop.runtime import Json, load_config
from alarmloop.scaler.core.settings import Settings


class Deployment(NamedTuple):
    name: str
    settings: Settings
    fleet_tags: Mapping[str, str]
    target_group_arns: Sequence[str]
    alarm_files: Mapping[str, Json]  # By slot, with a marker wherever a placeholder stood.
    placeholders: Mapping[str, str]
    alarm_prefix: str
    tags: Mapping[str, str]
    table: str
    sns_topic_arn: str | None
    health_topic_arn: str | None

    def carries_fleet_tags(self, tags: Mapping[str, str]) -> bool:
        return self.fleet_tags.items() <= tags.items()


def load() -> Deployment:
    config = load_config()
    return Deployment(**{**config, "settings": Settings.from_config(config["settings"])})
