"""Learns the user's set-up during each sweep, so that a storm has only one small item to read."""

import logging
from collections.abc import Iterator
from contextlib import suppress

from alarmloop import aws
from alarmloop.reminder.core.alarm import Definition, Place
from alarmloop.reminder.core.routes import Rulebook
from alarmloop.reminder.core.settings import Settings
from alarmloop.reminder.core.setup import Audience, Setup, audience, inputs_of
from alarmloop.reminder.services import cloudwatch, sns
from alarmloop.reminder.services.dynamodb.ledger import Ledger
from alarmloop.reminder.services.dynamodb.table import ConflictError

_RECORD = "setup"

log = logging.getLogger(__name__)


def recall(settings: Settings) -> Settings:
    """Returns the settings with what the last sweep learnt, or else with what SNS says now."""
    try:
        return settings.with_setup(Ledger(settings).read_state(_RECORD, Setup)[0])
    except aws.AWS_ERRORS as error:
        log.warning("Could not read what the last sweep learnt: %s", aws.describe_error(error))
        return settings.with_setup(Setup(_audiences(settings)))


class Survey:
    """One sweep's look at the set-up. Its `settings` have all that it has learnt so far."""

    def __init__(self, settings: Settings) -> None:
        self._stored, self._revision = Ledger(settings).read_state(_RECORD, Setup)
        self.settings = settings.with_setup(self._stored._replace(audiences=_audiences(settings)))

    def learn_inputs(self, place: Place, reader: cloudwatch.Reader) -> None:
        """Keeps what was known of the place if its composites cannot be listed."""
        book = self.settings.rulebook
        try:
            inputs = inputs_of(list(_watched_composites(book, reader)))
            self.settings = self.settings.with_setup(book.setup.with_inputs(place, inputs))
        except cloudwatch.READ_ERRORS as error:
            cause = aws.describe_error(error)
            log.warning("Could not list the composite alarms of %s: %s", place.label, cause)

    def save(self) -> None:
        if (found := self.settings.rulebook.setup) != self._stored:
            with suppress(ConflictError):
                Ledger(self.settings).save_state(_RECORD, found, self._revision)


def _audiences(settings: Settings) -> dict[str, Audience]:
    """Returns those that can be read. Another account's topic need not let us look."""
    listed, _ = sns.subscriptions(settings.topics)
    return {topic: audience(subscriptions) for topic, subscriptions in listed.items()}


def _watched_composites(book: Rulebook, reader: cloudwatch.Reader) -> Iterator[Definition]:
    """Yields those that are inputs themselves too, since what is above speaks for their inputs."""
    for page in reader.composites() if book.selection.everything else ():
        tags = reader.tags(list(page)) if book.selection.exclude.tags else {}
        for arn, definition in page.items():
            if book.verdict(arn, tags.get(arn, {})).watched:
                yield definition
