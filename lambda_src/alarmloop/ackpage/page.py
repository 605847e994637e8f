"""The page's HTML. It has no script and loads nothing."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from html import escape

from alarmloop.ackpage.form import LONGEST_NAME, SNOOZES, Form
from alarmloop.durations import format_duration
from alarmloop.reminder.core import links
from alarmloop.reminder.core.alarm import State, name_of, place_of
from alarmloop.reminder.core.answers import LONGEST_NOTE, Answer, Verb
from alarmloop.reminder.services.dynamodb.answers import AckPageData, AnswerItem
from alarmloop.reminder.services.dynamodb.group_messages import Outcome

_STYLE = """
:root { color-scheme: light dark; font: 17px/1.45 system-ui, sans-serif; }
body { max-width: 30rem; margin: 0 auto; padding: 1.25rem; overflow-wrap: anywhere; }
h1 { font-size: 1.3rem; line-height: 1.25; margin: .6rem 0; }
.state { display: inline-block; margin: 0; padding: .15rem .6rem; border-radius: 1rem;
  background: #b3261e; color: #fff; font-weight: 600; }
.calm { background: #5f6368; }
.answer, .warning { padding: .75rem; border-left: 4px solid #2e7d32; background: #2e7d3222; }
.warning { border-color: #b26a00; background: #b26a0026; }
h2 { font-size: 1rem; margin: 1.5rem 0 .25rem; }
ul { margin: 0; padding: 0; list-style: none; }
li { padding: .4rem 0; border-top: 1px solid #8885; }
.small, label { font-size: .88rem; opacity: .85; }
label { display: block; margin: .6rem 0; }
input, button { box-sizing: border-box; width: 100%; min-height: 2.9rem; padding: .5rem;
  border: 1px solid #888; border-radius: .5rem; font: 1rem system-ui, sans-serif; }
button { margin-top: .6rem; background: none; color: inherit; cursor: pointer; }
.primary { border: 0; background: #1558b0; color: #fff; font-weight: 600; }
.row { display: flex; gap: .5rem; }
"""
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()

HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": (
        f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    # The address holds the token, so it must not be cached, indexed or passed on.
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


_DONE = {
    Verb.ACK: "Acknowledged",
    Verb.SNOOZE: "Snoozed",
    Verb.RESUME: "Resumed",
    Verb.UNSILENCE: "Snooze ended",
}
_LEFT_ALARM = {
    State.OK: "Back to OK",
    State.NO_DATA: "No data",
    State.DELETED: "Deleted",
    State.UNWATCHED: "No longer watched",
}
_OUTCOMES = {
    Outcome.ACKNOWLEDGED: "You acknowledged {}.",
    Outcome.ALREADY_ANSWERED: "{} already had an answer, which stands.",
    Outcome.ENDED: "{} had ended since the message.",
}


def alarm(item: AnswerItem, now: float, refused: Form | None = None) -> str:
    """Returns one alarm's page. `refused` was sent from a page that lacked the latest answer."""
    shown = item.shown
    assert shown, "only an open episode has a page"
    name, in_force, given = name_of(shown.arn), item.in_force(now), item.answers.to(item.episode)
    standing = _standing(item, now)
    earlier = [
        answer for answer in reversed(given) if answer.at not in {kept.at for kept in standing}
    ]
    buttons = _button(Verb.ACK, "Acknowledge", primary=True) + '<div class="row">'
    buttons += "".join(_button(length, f"Snooze {length}") for length in SNOOZES) + "</div>"
    buttons += _button(Verb.RESUME, "Resume reminders") if in_force else ""
    lapse = f", or for {format_duration(shown.ack_timeout)} at most" if shown.ack_timeout else ""
    replaces = " It replaces the acknowledgement." if item.acknowledgement(now) else ""
    warning = (
        '<p class="warning" role="alert">Nothing was changed, because there is an answer that '
        "your page did not show. Read it, and press again if you still want to.</p>"
    )
    return _document(
        name,
        f"""<p class="state{"" if shown.state is State.ALARM else " calm"}">{_state(shown, now)}</p>
<h1>{_text(name)}</h1>
<p class="small">{_place(shown)}{f"<br>{_text(shown.metric)}" if shown.metric else ""}</p>
{warning if refused else ""}
{_status([_answer(answer, now) for answer in standing])}
{_form((refused or Form())._replace(seen_at=item.answers.latest_at), buttons)}
<p class="small">Acknowledging stops the reminders until this alarm clears and fires again{lapse}.
A snooze stops them for that long, even if it clears and fires again meanwhile.{replaces}</p>
{_list("Earlier answers", [_answer(answer, now, in_force=False) for answer in earlier])}
<h2>What CloudWatch said</h2>
<p class="small">{_text(shown.reason)}
<a href="{escape(links.console_link(shown.arn))}">Open it in CloudWatch</a></p>""",
    )


def group(
    total: int,
    still_open: Sequence[AnswerItem],
    link: links.Link,
    now: float,
    sent: Form,
    outcomes: Mapping[Outcome, int],
) -> str:
    """Returns a group message's page, with the `outcomes` of a press if there was one."""
    results = [
        text.format(_alarms(outcomes[outcome]))
        for outcome, text in _OUTCOMES.items()
        if outcome in outcomes
    ]
    if any(not item.acknowledgement(now) for item in still_open):
        form = _form(sent._replace(seen_at=now), _button(Verb.ACK, "Acknowledge all", primary=True))
    else:
        form = "<p>Nothing is left to acknowledge.</p>"
    by_name = sorted(still_open, key=lambda item: item.answers.arn)
    rows = [_member(item, link, now) for item in by_name]
    if ended := total - len(still_open):
        rows.append(f"{ended} more, which ended since the message")
    title = f"{_alarms(total)} in one message"
    return _document(
        title,
        f"""<h1>{title}</h1>
{_status(results)}
{form}
<p class="small">This covers only the alarms of that message, and none that fired later.
Open an alarm to snooze or resume it.</p>
{_list("Alarms", rows)}""",
    )


def large_group(total: int, command: str) -> str:
    title = f"{_alarms(total)} in one message"
    return _document(
        title,
        f"""<h1>{title}</h1>
<p>That is too many for this page. To acknowledge them all, run:</p>
<p><code>{escape(command)}</code></p>""",
    )


def notice(title: str, text: str) -> str:
    return _document(title, f"<h1>{escape(title)}</h1>\n<p>{escape(text)}</p>")


def _member(item: AnswerItem, link: links.Link, now: float) -> str:
    shown = item.shown
    assert shown, "only open episodes are listed"
    own_page = escape(links.ack_link("", shown.arn, item.secret or "", link.expires_at))
    said = _standing(item, now)
    lines = [f"{_state(shown, now)}. {_place(shown)}", *(_answer(answer, now) for answer in said)]
    return f'<a href="{own_page}">{_text(name_of(shown.arn))}</a><br>{"<br>".join(lines)}'


def _standing(item: AnswerItem, now: float) -> list[Answer]:
    """Returns the answers in force, or else the latest: a resume, or one that has run out."""
    latest = item.answers.to(item.episode)[-1:]
    return item.in_force(now) or [answer.with_timeout(item.ack_timeout) for answer in latest]


def _state(shown: AckPageData, now: float) -> str:
    if shown.state is State.ALARM:
        return f"In ALARM for {format_duration(now - shown.started_at)}"
    if shown.left_at is None:  # With when_data_is_lost = "continue".
        return f"{_LEFT_ALARM[shown.state]}; fired {format_duration(now - shown.started_at)} ago"
    return f"{_LEFT_ALARM[shown.state]}; left ALARM {format_duration(now - shown.left_at)} ago"


def _place(shown: AckPageData) -> str:
    place = place_of(shown.arn)
    return escape(f"Account {place.account}, {place.region}")


def _answer(answer: Answer, now: float, *, in_force: bool = True) -> str:
    """Returns it in words. The page cannot know when the next reminder is, so it does not say."""
    words = f"{_DONE[answer.verb]} by {_text(answer.by)} at {_time(answer.at, now)}."
    if answer.until and in_force:
        words += f" It {'ends' if answer.until > now else 'ended'} at {_time(answer.until, now)}."
    return f"{words} Note: {_text(answer.note)}" if answer.note else words


def _time(moment: float, now: float) -> str:
    when = datetime.fromtimestamp(moment, UTC)
    today = when.date() == datetime.fromtimestamp(now, UTC).date()
    return f"{when:%H:%M} UTC" + ("" if today else f" on {when.day} {when:%b %Y}")


def _alarms(count: int) -> str:
    return f"{count} alarm" if count == 1 else f"{count} alarms"


def _text(text: str) -> str:
    """Returns someone's words as text, read in their own direction, as Hebrew needs."""
    return f"<bdi>{escape(text)}</bdi>"


def _status(lines: Sequence[str]) -> str:
    return f'<p class="answer" role="status">{"<br>".join(lines)}</p>' if lines else ""


def _list(title: str, rows: Sequence[str]) -> str:
    items = "".join(f"<li>{row}</li>" for row in rows)
    return f'<h2>{title}</h2><ul class="small">{items}</ul>' if rows else ""


def _form(filled: Form, buttons: str) -> str:
    # Enter in a field presses a form's first button, so that one is disabled.
    return f"""<form method="post"><button disabled hidden></button>
<input type="hidden" name="seen_at" value="{filled.seen_at}">
<label>Your name (optional)<input name="who" value="{escape(filled.who)}" dir="auto"
  maxlength="{LONGEST_NAME}" autocomplete="name"></label>
<label>Note (optional)<input name="note" value="{escape(filled.note)}" dir="auto"
  maxlength="{LONGEST_NOTE}" autocomplete="off"></label>
{buttons}
</form>"""


def _button(choice: str, label: str, *, primary: bool = False) -> str:
    style = ' class="primary"' if primary else ""
    return f'<button name="choice" value="{choice}"{style}>{label}</button>'


def _document(title: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
{body}
</html>
"""
