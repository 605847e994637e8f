"""Heeded: nothing is sent against an answer or a pause, and no answer or note is lost."""

from collections.abc import Iterator

from dev.soak.reminder.judges.case import Breach, Case
from dev.soak.reminder.plan import END


def judge(case: Case) -> Iterator[Breach]:
    yield from sent_while_held(case, by_set_up=False)
    yield from _lost_answers(case)


def sent_while_held(case: Case, *, by_set_up: bool) -> Iterator[Breach]:
    for inbox in case.night.inboxes:
        for message in inbox.messages:
            if not (message.ours and message.state in ("ALARM", "NO DATA")):
                continue
            for alarms in message.reasons:
                held_by = [
                    [
                        hold
                        for hold in case.truths[alarm].holds.on(inbox.topic)
                        if message.at in hold.surely
                    ]
                    for alarm in alarms
                ]
                if alarms and all(held_by) and held_by[0][0].by_set_up == by_set_up:
                    what = f"a message was sent in spite of {held_by[0][0].what}"
                    yield Breach(what, message.at, message.at, alarms, inbox)


def _lost_answers(case: Case) -> Iterator[Breach]:
    kept = {(entry["arn"], entry["by"], entry["note"]) for entry in case.night.history}
    for command in case.night.commands:
        for alarm, truth in case.truths.items():
            answer = (alarm.arn, command.request["by"], command.request["note"])
            if truth.holds.took(command) and answer not in kept:
                what = f"the history has lost {command.name}, with its note"
                yield Breach(what, command.at, END, (alarm,))
