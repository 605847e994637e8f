"""The `alarmloop scaler report` command."""

from pathlib import Path
from typing import Annotated

import typer

from alarmloop import clock
from alarmloop_cli import export, times
from alarmloop_cli.cost.prices import PriceOption, read_price
from alarmloop_cli.deployment import NameOption, ProfileOption, RegionOption, find
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import JsonOption


def report(
    since: Annotated[
        str, typer.Option(metavar="TIME", help=f"The start: {times.PAST_FORMS} 90d are kept.")
    ] = "30d",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write a .html page with charts, or .json."
        ),
    ] = None,
    price: PriceOption = None,
    as_json: JsonOption = False,
    name: NameOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Show the hours and dollars that the scaler has saved.

    An hour is saved when an instance that the scaler stopped stays off. An instance that someone
    else stopped does not count.

    Examples:
      alarmloop scaler report
      alarmloop scaler report --since 2026-12-01 --output savings.html

    Figures, by their keys in --json:
      hours_saved   Instance-hours off, beside `hours_served`.
      compute_usd   What the hours saved would have cost. Null without prices.
      own_bill_usd  An estimate of what the scaler itself cost.
      saved_usd     compute_usd less own_bill_usd.
      slices        What each day saved, or each hour for up to three days.
      instances     What each instance saved, the largest first.
    """
    # Imported here, so that the other commands start without them.
    from alarmloop_cli.savings.evidence import gather
    from alarmloop_cli.savings.figures import add_up
    from alarmloop_cli.savings.text import print_savings

    ending = output.suffix.lower() if output else ""
    if output and not as_json and ending not in (".htm", ".html", ".json"):
        raise UserError("--output takes a .html or .json file")
    now, hourly = clock.now(), read_price(price)
    if (start := times.moment(since, "--since", now)) >= now:
        raise UserError(f"--since {since} is not in the past")

    savings = add_up(gather(find("scaler", name, profile, region), start, hourly))
    if as_json or ending == ".json":
        export.write(export.as_json(savings), export.Format.JSON, output)
    elif output:
        from alarmloop_cli.savings.page import as_html

        export.write(as_html(savings), export.Format.HTML, output)
    else:
        print_savings(savings)
