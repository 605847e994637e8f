"""Which incident a page belongs to. A pager merges by name, so these rules decide who is woken.

An incident's name is that of its alarm or group, and then a suffix that tells it from others.
It is closed under the name that opened it, and before another problem takes that name.
"""

from collections.abc import Mapping
from datetime import UTC, datetime

from alarmloop.durations import HOUR, MINUTE
from alarmloop.reminder.core.alarm import Incident, Place, place_of
from alarmloop.reminder.core.episode import Delivery, Episode, Notice, Send
from alarmloop.reminder.core.routes import FORMATS_FOR_PEOPLE, Destination

# An alarm that fires this long after its group's last opens a new incident. Otherwise an alarm that
# stays red, or has lost its data, would hide its team's next problem.
NEW_TROUBLE_AFTER = 15 * MINUTE
LATE_AFTER = MINUTE  # From then on, a first notification may go out without the ledger.
_MOST_INCIDENTS = 10  # Of one episode. Further contributors join the last.
_LONGEST_OUTAGE = 6 * HOUR  # An alarm that is older still was firing before it was watched.


def placed(episode: Episode, send: Send, home: Place, now: float) -> Episode:
    """Returns the episode with the incident in which the topic is to hear this send."""
    delivery, destination = episode.delivery_to(send.destination), send.destination
    may_be_first = send.number or send.notice is Notice.HELD
    if may_be_first and not keeps_incident(episode, delivery, destination):
        delivery = delivery.with_incident(_opened(episode, send, home, now))
    elif send.number and not destination.for_people:
        delivery = delivery._replace(format=destination.format)
        delivery = _for_new_contributor(episode, delivery, home) if send.is_news else delivery
    return with_place_in_outbox(episode, delivery)


def keeps_incident(episode: Episode, delivery: Delivery, destination: Destination) -> bool:
    """Returns whether its next page joins its last. An open incident outlasts a change of route."""
    if delivery.format in FORMATS_FOR_PEOPLE:
        return False
    unchanged = delivery.group == destination.group(episode.tags) and not destination.for_people
    return delivery.awaits_ok or bool(delivery.sent and unchanged)


def _opened(episode: Episode, send: Send, home: Place, now: float) -> Incident:
    destination = send.destination
    incident = Incident(destination.format, destination.group(episode.tags))
    if destination.for_people:
        return incident
    if incident.group is None:
        # The alarm's own action uses the bare name, and our repeats must merge with its page.
        is_bare = destination.topic in episode.definition.alarm_actions
        return incident._replace(suffix="" if is_bare else _place(episode, home))
    is_first = episode.delivery_to(destination).first_send_pending
    if is_first and LATE_AFTER <= now - max(episode.entry.at, send.due_at) < _LONGEST_OUTAGE:
        return late(incident, episode)
    return incident._replace(suffix=None, joined_at=now)


def _for_new_contributor(episode: Episode, delivery: Delivery, home: Place) -> Delivery:
    """Returns it in a new incident, as a group would be. The earlier one is closed with it."""
    news_at = episode.contributors.news_at
    is_new_trouble = news_at > max(episode.started_at, delivery.joined_at) + NEW_TROUBLE_AFTER
    has_name = delivery.awaits_ok and delivery.group is None and delivery.format != "event"
    if not (is_new_trouble and has_name) or len(delivery.duplicates) + 1 >= _MOST_INCIDENTS:
        return delivery
    return delivery._replace(
        duplicates=(*delivery.duplicates, delivery.incident),
        suffix=f"{_place(episode, home)} since {_time(news_at)}",
        joined_at=news_at,
    )


def _place(episode: Episode, home: Place) -> str:
    place = place_of(episode.arn)
    return "" if place == home else f" ({place.account}/{place.region})"


def late(incident: Incident, episode: Episode) -> Incident:
    """Returns it with a name that takes no outbox to choose, and no record to find again."""
    quarter = episode.entry.at // NEW_TROUBLE_AFTER * NEW_TROUBLE_AFTER
    return incident._replace(suffix=f" late, {_time(quarter)}", joined_at=episode.entry.at)


def joined(last_joined_at: Mapping[str, float], at: float) -> str:
    """Returns the suffix for a group's new page, given when each open incident was last joined."""
    latest = max(last_joined_at, key=last_joined_at.__getitem__, default=None)
    if latest is not None and at <= last_joined_at[latest] + NEW_TROUBLE_AFTER:
        return latest
    return f" since {_time(at)}" if "" in last_joined_at else ""


def _time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S}Z"


def with_place_in_outbox(episode: Episode, delivery: Delivery) -> Episode:
    key = delivery.outbox_key or (None if delivery.addressed.group is None else episode.id)
    return episode.with_delivery(delivery._replace(outbox_key=key))


def superseded(delivery: Delivery) -> Delivery:
    """Returns it for a new problem, which must not be folded into what a pager has open."""
    surely_unsent = delivery.held_by_rate_limit and not delivery.sent
    if not delivery.awaits_ok or surely_unsent or delivery.format in FORMATS_FOR_PEOPLE:
        return delivery
    overdue = (*delivery.overdue, delivery.incident, *delivery.duplicates)
    return delivery._replace(awaits_ok=False, overdue=overdue, duplicates=())


def still_stands(delivery: Delivery, paged_at: float) -> bool:
    """Returns False if a page that others sent may have been folded into an incident that ends."""
    to_people = delivery.format in FORMATS_FOR_PEOPLE
    ends = any(incident.has_name_of(delivery.incident) for incident in delivery.overdue)
    return to_people or not (ends or delivery.told_of_ok_at >= paged_at)
