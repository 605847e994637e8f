"""Serves the function URL. Mail scanners open links, so only a POST changes anything."""

import base64
import logging
from collections import Counter
from http import HTTPStatus
from urllib.parse import parse_qsl, urlencode

from alarmloop import aws, clock
from alarmloop.ackpage import form, page
from alarmloop.logs import log_as_json
from alarmloop.records import Json
from alarmloop.reminder.core.answers import TooManyAnswersError, Verb
from alarmloop.reminder.core.links import Link, ack_command, read_link
from alarmloop.reminder.services.dynamodb import answers, group_messages
from alarmloop.reminder.services.dynamodb.group_messages import Outcome
from alarmloop.runtime import Context, load_config

log = logging.getLogger(__name__)
log_as_json()

LONGEST_BODY = 16 * 1024

_ELSEWHERE = "Use the link in the newest message, or the alarmloop command."
_DAMAGED = ("This link is damaged", "Part of it is missing. Copy all of it from the message.")
_EXPIRED = ("This link has expired", f"The alarm may still be firing. {_ELSEWHERE}")
# The same for a wrong link and an ended episode, so that a guess learns nothing.
_GONE = (
    "This link is no longer valid",
    f"Its episode has ended, or the link was changed. The alarm may be firing again. {_ELSEWHERE}",
)
_UNAVAILABLE = (
    "That did not work",
    "If you pressed a button, open the link again to see whether your answer was recorded.",
)


def handler(event: Json, context: Context) -> Json:
    method = event["requestContext"]["http"]["method"]
    if method not in ("GET", "HEAD", "POST"):
        return _respond(HTTPStatus.METHOD_NOT_ALLOWED, "", Allow="GET, HEAD, POST")
    if len(event.get("body") or "") > LONGEST_BODY:
        return _refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "Too long", "The form is over 16 KB.")
    link = read_link(event.get("queryStringParameters") or {})
    if link is None:
        return _refuse(HTTPStatus.NOT_FOUND, *_DAMAGED)
    if link.expires_at <= clock.now():
        return _refuse(HTTPStatus.NOT_FOUND, *_EXPIRED)
    fields = _fields(event) if method == "POST" else None
    try:
        return _alarm(link, fields) if link.kind == "alarm" else _group(link, fields)
    except form.FormError as error:
        return _refuse(HTTPStatus.BAD_REQUEST, "The form is not right", str(error))
    except TooManyAnswersError:
        return _refuse(HTTPStatus.TOO_MANY_REQUESTS, "Too many answers", "Wait five minutes.")
    except aws.AWS_ERRORS as error:
        log.error("the ledger could not be reached: %s", aws.describe_error(error))
        return _respond(HTTPStatus.SERVICE_UNAVAILABLE, page.notice(*_UNAVAILABLE))


def _alarm(link: Link, fields: dict[str, str] | None) -> Json:
    table = load_config()["ledger_table"]
    while link.is_signed_with((item := answers.read(table, link.key)).secret):
        now = clock.now()
        if fields is None:
            return _respond(HTTPStatus.OK, page.alarm(item, now))
        sent = form.read(fields, (Verb.ACK, Verb.RESUME, *form.SNOOZES))
        if item.answered_after(sent.seen_at):
            return _respond(HTTPStatus.CONFLICT, page.alarm(item, now, refused=sent))
        if answers.add(table, item, sent.answer(item.episode, now)):
            # A redirect, so that reloading the page does not send the form again.
            query = urlencode({link.kind: link.key, "token": link.token})
            return _respond(HTTPStatus.SEE_OTHER, "", Location=f"?{query}")
    return _refuse(HTTPStatus.NOT_FOUND, *_GONE)


def _group(link: Link, fields: dict[str, str] | None) -> Json:
    config = load_config()
    members = group_messages.read(config["history_table"], link.key)
    if members is None or not link.is_signed_with(members.secret):
        return _refuse(HTTPStatus.NOT_FOUND, *_GONE)
    if members.total > len(members.episodes):
        command = ack_command(config["name"], config["region"], "--message", link.key)
        return _respond(HTTPStatus.OK, page.large_group(members.total, command))

    ledger, sent, outcomes = config["ledger_table"], form.Form(), Counter[Outcome]()
    if fields is not None:
        sent = form.read(fields, (Verb.ACK,))
        ack = sent.answer("", clock.now())
        done = group_messages.acknowledge(ledger, members.episodes, ack, sent.seen_at)
        outcomes.update(outcome for outcome, _ in done)

    now = clock.now()
    items = answers.read_all(ledger, list(members.episodes))
    still_open = [item for item in items if item.episode == members.episodes[item.key]]
    return _respond(HTTPStatus.OK, page.group(members.total, still_open, link, now, sent, outcomes))


def _fields(event: Json) -> dict[str, str]:
    body = event.get("body") or ""
    if event.get("isBase64Encoded"):
        body = base64.b64decode(body).decode(errors="replace")
    return dict(parse_qsl(body))


def _refuse(status: HTTPStatus, title: str, why: str) -> Json:
    return _respond(status, page.notice(title, f"Nothing was recorded. {why}"))


def _respond(status: HTTPStatus, body: str, **headers: str) -> Json:
    return {"statusCode": status.value, "headers": page.HEADERS | headers, "body": body}
