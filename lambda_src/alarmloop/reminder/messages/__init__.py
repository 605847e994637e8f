"""What a notification says, in each of the four formats. Pure, like the decisions."""

from alarmloop.reminder.messages import chatbot, event, native, prose
from alarmloop.reminder.messages.letter import Letter, Message

_FORMATS = {
    "chatbot": chatbot.render,
    "cloudwatch": native.render,
    "event": event.render,
    "text": prose.render,
}


def render(letter: Letter) -> Message:
    return _FORMATS[letter.send.destination.format](letter)
