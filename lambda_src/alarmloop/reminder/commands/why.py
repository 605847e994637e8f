"""`why`: how one alarm is treated, or would be if it fired, and for what reason."""

from alarmloop import clock
from alarmloop.records import Json
from alarmloop.reminder.commands import lookup, views
from alarmloop.reminder.commands.routes import policy_view
from alarmloop.reminder.core.alarm import Observation, State, name_of
from alarmloop.reminder.core.decide import is_watched, known_tags
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.services import cloudwatch
from alarmloop.reminder.services.dynamodb.ledger import Ledger, LedgerItem
from alarmloop.runtime import CommandError


def why(settings: Settings, request: Json) -> Json:
    arn, item = lookup.find_alarm(settings, request)
    if item.episode:
        seen = cloudwatch.observe(settings, {arn: item.episode}, {})[arn]
    else:
        seen = _find_in_cloudwatch(settings, lookup.possible_arns(settings, request))
        arn, item = seen.arn, Ledger(settings).read([seen.arn])[seen.arn]

    now, tags = clock.now(), known_tags(item.episode, seen)
    verdict = is_watched(item.episode, seen, settings.rulebook)
    decision = lookup.explain(settings, item, seen)
    episode = decision.episode
    return views.alarm(arn) | {
        "now": now,
        "state": seen.current and seen.current.transition.state,
        "watched": verdict.watched,
        "watched_because": verdict.reason,
        "status": f"not watched: {verdict.reason}" if verdict.watched is False else decision.reason,
        "policy": policy_view(decision.policy),
        "held_by": [] if episode and episode.firing else _held_by(item, seen, tags, now),
        "episode": episode and views.episode_status(episode, decision, now, item.answers),
        "warnings": seen.problems,
    }


def _find_in_cloudwatch(settings: Settings, arns: list[str]) -> Observation:
    """The ledger does not know an alarm that has never fired, so its name is tried everywhere."""
    seen = cloudwatch.observe(settings, dict.fromkeys(arns), {}).values()
    found = [
        one for one in seen if one.current and one.current.transition.state is not State.DELETED
    ]
    if len(found) > 1:
        choices = ", ".join(one.arn for one in found)
        raise CommandError(f"that name is in several places; give one of: {choices}")
    if possible := found or [one for one in seen if one.current is None]:
        return possible[0]
    regions = ", ".join(sorted({views.alarm(arn)["region"] for arn in arns}))
    raise CommandError(
        f'there is no alarm named "{name_of(arns[0])}" in {regions}; names match exactly'
    )


def _held_by(
    item: LedgerItem, seen: Observation, tags: dict[str, str] | None, now: float
) -> list[str]:
    """What would keep it quiet if it fired now, besides its policy."""
    silences = filter(None, [item.answers.snooze(now), *item.answers.silences])
    reasons = [
        f"the silence {one.id}, by {one.by}" for one in silences if one.holds(seen.arn, tags, now)
    ]
    if seen.current and not seen.current.actions_enabled:
        reasons.append("its actions are disabled")
    if seen.muted_by:
        reasons.append(f'the mute rule "{seen.muted_by}"')
    return reasons
