"""Runs people's commands, each at its time, alongside whatever else the function is doing."""

import re
from functools import partial

from alarmloop.records import Json
from dev.sim.reminder.stack import Stack
from dev.soak.reminder.night import Command, Night
from dev.soak.reminder.plan import Deed


class People:
    def __init__(self, stack: Stack, night: Night) -> None:
        self._stack, self._night = stack, night

    def schedule(self) -> None:
        cloud = self._stack.cloud
        for deed in self._night.plan.deeds:
            cloud.at(deed.at, partial(cloud.spawn, partial(self._run, deed)))

    def read_history(self) -> list[Json]:
        """Returns every entry of `alarmloop reminder history`, each with its alarm's ARN."""
        entries: list[Json] = []
        cursor = None
        while True:
            page = self._stack.command("history", cursor=cursor)
            for log in page["logs"]:
                entries += [entry | {"arn": log.get("arn")} for entry in log["entries"]]
            if not (cursor := page["cursor"]):
                return entries

    def _run(self, deed: Deed) -> None:
        if (target := self._target(deed)) is None:
            return
        at, request = self._stack.cloud.now, deed.request | target
        reply = self._stack.command(deed.command, **request)
        command = Command(at, self._stack.cloud.now, deed.command, request, deed.alarm, reply)
        self._night.commands.append(command)

    def _target(self, deed: Deed) -> Json | None:
        """Returns what a person would copy from what they have seen, or None if there is none."""
        if deed.alarm:
            namesakes = [alarm.name for alarm in self._night.plan.alarms].count(deed.alarm.name)
            return {"alarm": deed.alarm.arn if namesakes > 1 else deed.alarm.name}
        if deed.command == "unsilence":
            made = [done for done in self._night.commands if done.name == "silence" and done.result]
            return {"id": made[-1].result["id"]} if made else None
        if deed.command == "ack_message":
            bodies = [body for sent in self._stack.sns.deliveries for body in sent.bodies.values()]
            ids = re.findall(r"ack --message (\w+)", " ".join(bodies))
            return {"message": ids[-1]} if ids else None
        return {}
