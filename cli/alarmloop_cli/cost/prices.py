"""The price of an instance's hour: from AWS's price list, or as the user gives it."""

import json
import math
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Annotated, NamedTuple

import boto3
import typer

from alarmloop import aws
from alarmloop_cli.deployment import PATIENT
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import warn

if TYPE_CHECKING:
    from mypy_boto3_ec2.type_defs import InstanceTypeDef

PriceOption = Annotated[
    str | None,
    typer.Option(
        metavar="USD",
        help="What one instance costs an hour, such as 0.096. It replaces on-demand list prices, "
        "as for Spot or a discount.",
    ),
]
NO_PRICE = "For dollars, give --price: what one instance costs an hour."

_LOWEST, _HIGHEST = 0.0001, 1000
_IDS_A_FILTER = 200
# Three regions answer for all. An organisation may deny those that are far from its own.
_PRICE_LISTS = {"ap": "ap-south-1", "eu": "eu-central-1"}
_TENANCIES = {"default": "Shared", "dedicated": "Dedicated"}


class _NoPriceError(Exception):
    pass


class _Product(NamedTuple):
    type: str
    operation: str  # Stands for the operating system, its licence and any SQL Server.
    tenancy: str


def read_price(text: str | None) -> float | None:
    """Returns the value of --price. A comma marks decimals, as no hour costs a thousand."""
    if text is None:
        return None
    try:
        price = float(text.upper().replace("USD", "").replace("$", "").replace(",", "."))
    except ValueError:
        price = math.nan
    if not _LOWEST <= price < _HIGHEST:
        raise UserError(
            f"--price takes the dollars for one instance's hour, as in 0.096, not {text!r}"
        )
    return price


def dollars(amount: float) -> str:
    places = 0 if abs(amount) >= 100 else 2
    return f"{'-' if round(amount, places) < 0 else ''}${abs(amount):,.{places}f}"


def basis(price: float | None) -> str:
    """Returns the sentence that says what the dollars are."""
    if price:
        return f"Dollars are for compute alone, at ${price:g} an hour for each instance."
    return "Dollars are today's on-demand list prices for compute, before any discount."


def hourly_prices(
    session: boto3.Session, instance_ids: Collection[str], price: float | None
) -> dict[str, float] | None:
    """Returns the price of each instance that EC2 still knows, or warns and returns None."""
    if price:
        return dict.fromkeys(instance_ids, price)
    try:
        if session.get_partition_for_region(session.region_name) != "aws":
            raise _NoPriceError(f"{session.region_name} has no price list in dollars to ask")
        products = dict(_products(session, instance_ids))
        listed = {product: _list_price(session, product) for product in set(products.values())}
        return {key: listed[product] for key, product in products.items()}
    except _NoPriceError as error:
        why = str(error)
    except aws.AWS_ERRORS as error:
        why = aws.describe_error(error)
    warn([f"no list price could be had ({why}). {NO_PRICE}"])
    return None


def _products(
    session: boto3.Session, instance_ids: Collection[str]
) -> Iterator[tuple[str, _Product]]:
    paginate = session.client("ec2", config=PATIENT).get_paginator("describe_instances").paginate
    for batch in aws.batches(sorted(instance_ids), _IDS_A_FILTER):
        # As a filter, an id that no longer exists does not fail the call.
        for page in paginate(Filters=[{"Name": "instance-id", "Values": batch}]):
            for group in page["Reservations"]:
                yield from ((found["InstanceId"], _product(found)) for found in group["Instances"])


def _product(instance: "InstanceTypeDef") -> _Product:
    tenancy = instance["Placement"].get("Tenancy", "default")
    if instance.get("InstanceLifecycle") or tenancy not in _TENANCIES:
        way = instance.get("InstanceLifecycle", tenancy)
        raise _NoPriceError(f"{instance['InstanceId']} is billed as {way}, not on demand")
    operation = instance.get("UsageOperation", "RunInstances")
    return _Product(instance["InstanceType"], operation, _TENANCIES[tenancy])


def _list_price(session: boto3.Session, product: _Product) -> float:
    region = session.region_name
    terms = {
        "regionCode": region,
        "instanceType": product.type,
        "operation": product.operation,
        "tenancy": product.tenancy,
        "capacitystatus": "Used",
        "marketoption": "OnDemand",
    }
    pricing = session.client("pricing", _PRICE_LISTS.get(region[:2], "us-east-1"), config=PATIENT)
    pages = pricing.get_paginator("get_products").paginate(
        ServiceCode="AmazonEC2",
        Filters=[
            {"Type": "TERM_MATCH", "Field": key, "Value": value} for key, value in terms.items()
        ],
    )
    prices = {
        float(rate["pricePerUnit"]["USD"])
        for page in pages
        for text in page["PriceList"]
        for offer in json.loads(text)["terms"].get("OnDemand", {}).values()
        for rate in offer["priceDimensions"].values()
    } - {0}
    if len(prices) != 1:
        raise _NoPriceError(f"the list has {len(prices) or 'no'} prices for {product.type}")
    return prices.pop()
