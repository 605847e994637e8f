"""One judge for each promise."""

from dev.soak.reminder.judges import closed, gentle, heeded, loud, told, true, woken
from dev.soak.reminder.judges.case import Breach, Case
from dev.soak.reminder.night import Night

JUDGES = {
    "Told": told.judge,
    "Woken": woken.judge,
    "Closed": closed.judge,
    "Heeded": heeded.judge,
    "Gentle": gentle.judge,
    "Loud": loud.judge,
    "True": true.judge,
}


def judge(night: Night) -> dict[str, list[Breach]]:
    """Returns each promise that was broken, with its breaches in the order in which they came."""
    case = Case(night)
    found = {
        name: sorted(find(case), key=lambda breach: breach.at) for name, find in JUDGES.items()
    }
    return {name: breaches for name, breaches in found.items() if breaches}
