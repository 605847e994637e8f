"""Serves the function URL. Mail scanners open links, so only a POST changes anything."""

import base64
import logging
from http import HTTPStatus
from urllib.parse import parse_qsl, urlencode

from alarmloop import aws, clock
from alarmloop.ackpage import form, markup, page
from alarmloop.ackpage.form import Draft, Problem
from alarmloop.logs import log_as_json
from alarmloop.records import Json
from alarmloop.reminder.core.ack_page import AnswerItem
from alarmloop.reminder.core.answers import Answer, TooManyAnswersError
from alarmloop.reminder.core.links import Link, command, read_link
from alarmloop.reminder.services.dynamodb import answers, group_messages
from alarmloop.runtime import Context, load_config

log = logging.getLogger(__name__)
log_as_json()

_ELSEWHERE = "Use the link in the newest message, or the alarmloop command."
_DAMAGED = ("This link is damaged", "Part of it is missing. Copy all of it from the message.")
_EXPIRED = ("This link has expired", f"The alarm may still be firing. {_ELSEWHERE}")
# The same for a wrong signature and an unknown alarm, so that a guess learns nothing.
_GONE = ("This link is no longer valid", f"It may have been changed. {_ELSEWHERE}")
_UNAVAILABLE = ("That did not work", "The answers cannot be read just now. Reload in a minute.")


class LinkError(Exception):
    """It has a title and a text for the reader."""


def handler(event: Json, context: Context) -> Json:
    method = event["requestContext"]["http"]["method"]
    query = event.get("queryStringParameters") or {}
    link = read_link(query)
    if method in ("GET", "HEAD"):
        return _show(link, Draft.read(query))
    if method != "POST":
        return _respond(HTTPStatus.METHOD_NOT_ALLOWED, "", Allow="GET, HEAD, POST")
    # Always a redirect, so that neither Reload nor Back sends the form again.
    draft = _press(link, _fields(event))
    address = {link.kind: link.key, "token": link.token} if link else {}
    location = urlencode(address | (draft.query if draft else {}))
    return _respond(HTTPStatus.SEE_OTHER, "", Location=f"?{location}")


def _show(link: Link | None, draft: Draft) -> Json:
    try:
        link = _unexpired(link)
        items, total = _alarms(link)
    except LinkError as error:
        title, text = error.args
        return _respond(HTTPStatus.NOT_FOUND, page.notice(title, text, draft))
    except aws.AWS_ERRORS as error:
        log.error("The ledger could not be read: %s", aws.describe_error(error))
        return _respond(HTTPStatus.SERVICE_UNAVAILABLE, page.notice(*_UNAVAILABLE, draft))
    if link.kind == "alarm":
        return _respond(HTTPStatus.OK, page.alarm(items[0], draft, clock.now()))
    config = load_config()
    ack = command(config["name"], config["region"], "ack", "--message", link.key)
    return _respond(HTTPStatus.OK, page.group(items, total, link, ack, draft, clock.now()))


def _press(link: Link | None, fields: dict[str, str]) -> Draft | None:
    """Records the answer for each ticked alarm. Returns what is left, if anything."""
    left, answer = form.ticked(fields), form.answer(fields, clock.now())
    problem = Problem.CHANGED
    try:
        items, _ = _alarms(_unexpired(link))
        if answer is None or not left:
            problem = Problem.NONE_TICKED if answer else Problem.BAD_FORM
        else:
            for position, item in enumerate(items):
                if position in left and _record(answer, item, left[position]):
                    del left[position]
            if not left:
                return None
    except TooManyAnswersError:
        problem = Problem.TOO_MANY
    except (LinkError, *aws.AWS_ERRORS) as error:
        log.warning("An answer could not be recorded: %s", error)
        problem = Problem.FAILED
    return Draft.read(fields)._replace(problem=problem, alarms=tuple(left))


def _record(answer: Answer, item: AnswerItem, seen: str) -> bool:
    """Returns whether the alarm now has the answer."""
    table = load_config()["ledger_table"]
    while form.applies(answer, item, seen):
        if answers.add(table, item, answer._replace(episode=item.episode)):
            return True
        item = answers.read(table, item.key)
    return form.is_second_tap(answer, item)


def _unexpired(link: Link | None) -> Link:
    if link is None or link.expires_at <= clock.now():
        raise LinkError(*(_EXPIRED if link else _DAMAGED))
    return link


def _alarms(link: Link) -> tuple[list[AnswerItem], int]:
    """Returns as many of the link's alarms as a page can hold, and how many it has."""
    config = load_config()
    if link.kind == "alarm":
        item = answers.read(config["ledger_table"], link.key)
        if link.is_signed_with(item.secret):
            return [item], 1
    else:
        members = group_messages.read(config["history_table"], link.key)
        if members and link.is_signed_with(members.secret):
            return answers.read_all(config["ledger_table"], list(members.episodes)), members.total
    raise LinkError(*_GONE)


def _fields(event: Json) -> dict[str, str]:
    body = event.get("body") or ""
    if event.get("isBase64Encoded"):
        body = base64.b64decode(body).decode(errors="replace")
    return dict(parse_qsl(body))


def _respond(status: HTTPStatus, body: str, **headers: str) -> Json:
    return {"statusCode": status.value, "headers": markup.HEADERS | headers, "body": body}
