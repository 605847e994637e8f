"""The reminder's commands, in the order of its help."""

from alarmloop_cli.doctor.command import reminder_doctor
from alarmloop_cli.help import add_commands, group
from alarmloop_cli.reminder import answer, history, routes, silence, status, test, why
from alarmloop_cli.reminder_replay.command import replay
from alarmloop_cli.report.command import report

app = group(
    """See, stop and review the repeats of CloudWatch alarms.

    The reminder repeats an alarm's notification until the alarm clears. One stay in ALARM is an
    episode. A topic that was told of an alarm still gets its OK after an ack, a snooze or a
    silence, so a pager's incident still closes.

    Examples:
      alarmloop reminder status
      alarmloop reminder why db-cpu
      alarmloop reminder ack db-cpu --note "failing over"
    """
)
add_commands(app, "See what is happening", status=status.status, why=why.why)
add_commands(
    app,
    "Make it stop",
    ack=answer.ack,
    snooze=answer.snooze,
    resume=answer.resume,
    silence=silence.silence,
    silences=silence.silences,
    unsilence=silence.unsilence,
)
add_commands(app, "Look back", history=history.history, report=report)
add_commands(
    app,
    "Check your set-up",
    doctor=reminder_doctor,
    replay=replay,
    routes=routes.routes,
    test=test.send_test,
)
