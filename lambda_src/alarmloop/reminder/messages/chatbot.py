"""The `chatbot` format: a custom notification of Amazon Q Developer, for Slack and Teams."""

import html
import json

from alarmloop.reminder.messages import prose
from alarmloop.reminder.messages.letter import Letter, Message, one_line, shorten

_MAX_TITLE = 250
_MAX_DESCRIPTION = 8000


def render(letter: Letter) -> Message:
    progress = f" ({letter.progress})"
    icon = ":white_check_mark:" if letter.closing else ":rotating_light:"
    heading = f"{icon} {letter.state}: {inert(letter.name)}"
    # Links and commands come first, so that they survive if the description has to be cut.
    lines = [
        f"{letter.progress.capitalize()}. {letter.outlook}",
        f"*Open the alarm:* {letter.console_link}",
        letter.ack_link and f"*Acknowledge or snooze:* {letter.ack_link}",
        letter.ack_command and f"*To stop these reminders:* {quoted(letter.ack_command)}",
        *(f"*Note:* {quoted(note)}" for note in letter.notes),
        *(f"*{label}:* {quoted(text)}" for label, text in prose.facts(letter).items()),
    ]
    metadata = {
        "threadId": letter.episode.id,
        "summary": inert(letter.subject()),
        "relatedResources": [letter.episode.arn],
        "additionalContext": {"alarmArn": letter.episode.arn, "episode": letter.episode.id},
    }
    title = shorten(heading, _MAX_TITLE - len(progress)) + progress
    body = notification(title, "\n".join(filter(None, lines)), metadata)
    return Message(letter.subject(), body)


def notification(title: str, description: str, metadata: object) -> str:
    content = {
        "textType": "client-markdown",
        "title": title,
        "description": shorten(description, _MAX_DESCRIPTION),
    }
    document = {"version": "1.0", "source": "custom", "content": content, "metadata": metadata}
    return json.dumps(document, ensure_ascii=False)


def quoted(text: str) -> str:
    """A user's words as a code span, in which no markup, link or mention is live."""
    return "`" + html.escape(one_line(text), quote=False).replace("`", "'") + "`"


def inert(text: str) -> str:
    """For a title, which has no code spans: a zero-width space breaks up mentions and links."""
    escaped = html.escape(one_line(text), quote=False)
    return escaped.replace("@", "@\u200b").replace("](", "]\u200b(")
