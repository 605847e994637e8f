"""Prints what a doctor found: counted for people, and in full for scripts."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from alarmloop.records import Json
from alarmloop_cli.doctor.findings import CRITICAL, Finding, NotChecked, Problem
from alarmloop_cli.errors import READ_ONLY_POLICY
from alarmloop_cli.output import plural, print_json, say

_MOST_NAMED = 5
_DENIALS = ("AccessDenied", "AuthorizationError", "UnauthorizedOperation")


class Report(NamedTuple):
    scope: str  # What was examined, in a sentence.
    findings: Sequence[Finding]
    not_checked: Sequence[NotChecked]
    could_read: bool  # False if not even the alarms, or the instances, could be read.

    @property
    def failed(self) -> bool:
        severities = {finding.problem.severity for finding in self.findings}
        return CRITICAL in severities or not self.could_read


def print_report(report: Report, profile: str | None, *, as_json: bool) -> None:
    by_problem: dict[Problem, list[Finding]] = {problem: [] for problem in Problem}
    for finding in dict.fromkeys(report.findings):
        if finding.command and profile:  # Or it could change an alarm of that name elsewhere.
            finding = finding._replace(
                command=f"{finding.command} --profile {shlex.quote(profile)}"
            )
        by_problem[finding.problem].append(finding)
    groups = [alike for alike in by_problem.values() if alike]
    if as_json:
        print_json(
            {
                "scope": report.scope,
                "findings": [_as_json(finding) for alike in groups for finding in alike],
                "not_checked": [gap._asdict() for gap in report.not_checked],
            }
        )
        return
    say(report.scope)
    for alike in groups:
        say()
        _print_alike(alike)
    say()
    _print_not_checked(report.not_checked)
    say(_summary(groups, report), style="bold")


def _as_json(finding: Finding) -> Json:
    problem = finding.problem
    return {
        "code": problem.code,
        "severity": problem.severity,
        "subject": finding.subject,
        "problem": problem.words,
        "detail": finding.detail or None,
        "cost": problem.cost,
        "fix": problem.fix,
        "command": finding.command or None,
    }


def _print_alike(alike: Sequence[Finding]) -> None:
    problem, command = alike[0].problem, alike[0].command
    times = f", {len(alike):,} times" if len(alike) > 1 else ""
    style = "bold red" if problem.severity == CRITICAL else "bold yellow"
    say(f"{problem.severity.capitalize()}: {problem.words} ({problem.code}{times})", style=style)
    for finding in alike[:_MOST_NAMED]:
        say(f"  - {finding.subject}" + (f": {finding.detail}" if finding.detail else ""))
    if len(alike) > _MOST_NAMED:
        say(f"  - and {len(alike) - _MOST_NAMED:,} more, which --json lists")
    say(f"  Cost: {problem.cost}")
    say(f"  Fix:  {problem.fix}" + (" For the first:" if command and times else ""))
    if command:
        say(f"        {command}")


def _print_not_checked(gaps: Sequence[NotChecked]) -> None:
    by_what = defaultdict(list)
    for gap in gaps:
        by_what[gap.what].append(gap)
    for what, (first, *others) in by_what.items():
        more = f" and {len(others):,} more" if others else ""
        subjects = f" ({first.subject}{more})" if first.subject else ""
        say(f"Not checked: {what}{subjects}: {first.reason}", style="yellow")
    if any(gap.reason.startswith(_DENIALS) for gap in gaps):
        say(f"The doctor needs {READ_ONLY_POLICY}, and a deployment's viewer_policy_json.")


def _summary(groups: Sequence[Sequence[Finding]], report: Report) -> str:
    if not groups and not report.could_read:
        return "Too little could be read to say anything."
    if not groups:
        return "No findings in what could be checked." if report.not_checked else "No findings."
    critical = sum(len(alike) for alike in groups if alike[0].problem.severity == CRITICAL)
    warnings = sum(map(len, groups)) - critical
    return f"{plural(critical, 'critical finding')} and {plural(warnings, 'warning')}."
