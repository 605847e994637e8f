"""The fleet's instances, as EC2 has them, and which of them ECS uses."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from alarmloop import aws
from alarmloop.scaler.core.fleet.model import Failure, Instance
from alarmloop.scaler.core.fleet.tags import EXCLUDED, flag, with_tags
from alarmloop.scaler.core.settings import Deployment
from alarmloop.scaler.services.calls import reconnecting

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client
    from mypy_boto3_ec2.type_defs import FilterTypeDef, InstanceTypeDef

_PAGE = 200  # A parsed instance is large, and only a little of it is kept.
_STATES = ["pending", "running", "stopping", "stopped"]
_HIBERNATED = "Client.UserInitiatedHibernate"
_ASKED_FOR = {"Client.UserInitiatedShutdown", _HIBERNATED}
_EXCLUDING_TAGS = (EXCLUDED, "clonesquad:excluded")
_SUBFLEET_TAG = "clonesquad:subfleet-name"
# By the beginning of a tag's key, in lower case: who would undo a stop, or lose work through it.
_MANAGERS = {
    ("aws:autoscaling:groupname",): "an Auto Scaling group",
    ("aws:ec2:fleet-id", "aws:ec2spot:fleet-request-id"): "an EC2 Fleet or Spot Fleet",
    ("amazonecsmanaged", "aws:ecs:"): "an ECS cluster",
    (
        "kubernetes.io/cluster/",
        "kubernetescluster",
        "k8s.io/",
        "karpenter.sh/",
        "eks:",
        "aws:eks:",
    ): "a Kubernetes cluster",
    ("aws:elasticmapreduce:",): "an EMR cluster",
    ("elasticbeanstalk:",): "Elastic Beanstalk",
    ("parallelcluster:",): "ParallelCluster",
}
_MANAGER_TAGS = tuple(key for keys in _MANAGERS for key in keys)


class Host(NamedTuple):
    """An instance with the fleet's tags, and what only the calls to AWS need of it."""

    instance: Instance
    vpc: str = ""
    addresses: tuple[str, ...] = ()  # The primary one first.
    has_profile: bool = False
    excluded: str = ""  # Why it is never touched, if it is not.


def describe(deployment: Deployment, instance_ids: Sequence[str] = ()) -> list[Host]:
    """Returns the instances with the fleet's tags: those that are named, or else all."""
    ec2: EC2Client = aws.client("ec2")
    filters: list[FilterTypeDef] = [
        {"Name": f"tag:{key}", "Values": [value]} for key, value in deployment.fleet_tags.items()
    ]
    filters.append({"Name": "instance-state-name", "Values": _STATES})
    paginate = ec2.get_paginator("describe_instances").paginate
    pages = chain.from_iterable(
        [paginate(Filters=filters, InstanceIds=batch) for batch in aws.batches(instance_ids, _PAGE)]
        or [paginate(Filters=filters, PaginationConfig={"PageSize": _PAGE})]
    )
    hosts: dict[str, Host] = {}
    for page in pages:
        for described in (item for group in page["Reservations"] for item in group["Instances"]):
            tags = {tag["Key"]: tag.get("Value", "") for tag in described.get("Tags", [])}
            # A filter takes * and ? for wildcards, so the tags are compared again.
            if deployment.carries_fleet_tags(tags):
                hosts[described["InstanceId"]] = _host(deployment, described, tags)
    return [hosts[key] for key in sorted(hosts)]


def impaired(instance_ids: Sequence[str]) -> set[str]:
    ec2 = aws.client("ec2")
    return {
        status["InstanceId"]
        for batch in aws.batches(instance_ids, 100)
        for status in ec2.describe_instance_status(InstanceIds=batch)["InstanceStatuses"]
        for check in ("AttachedEbsStatus", "InstanceStatus", "SystemStatus")
        if status.get(check, {}).get("Status") == "impaired"
    }


def with_unlimited_credits(instance_ids: Sequence[str]) -> set[str]:
    ec2: EC2Client = aws.client("ec2")
    return {
        found["InstanceId"]
        for batch in aws.batches(instance_ids, 1000)
        for found in ec2.describe_instance_credit_specifications(InstanceIds=batch)[
            "InstanceCreditSpecifications"
        ]
        if found["CpuCredits"] == "unlimited"
    }


def with_instance_store(types: Collection[str]) -> set[str]:
    """Returns the types that have such disks. EC2 does not tell which instances use them."""
    ec2: EC2Client = aws.client("ec2")
    pages = ec2.get_paginator("describe_instance_types").paginate(
        Filters=[{"Name": "instance-type", "Values": sorted(types)}]
    )
    described = (kind for page in pages for kind in page["InstanceTypes"])
    return {kind["InstanceType"] for kind in described if kind.get("InstanceStorageSupported")}


def ecs_clusters() -> dict[str, str]:
    """Returns the cluster of each ECS container instance, which no tag gives away."""
    ecs = aws.client("ecs")
    found = {}
    for clusters in ecs.get_paginator("list_clusters").paginate():
        for cluster in clusters["clusterArns"]:
            for page in ecs.get_paginator("list_container_instances").paginate(cluster=cluster):
                if arns := page["containerInstanceArns"]:
                    response = ecs.describe_container_instances(
                        cluster=cluster, containerInstances=arns
                    )
                    for node in response["containerInstances"]:
                        found[node.get("ec2InstanceId", "")] = cluster.rpartition("/")[2]
    return found


def start(instance_ids: Sequence[str]) -> None:
    # A lack of capacity is an HTTP 500, which the SDK would retry in vain.
    ec2: EC2Client = aws.client("ec2", attempts=1)
    reconnecting(lambda: ec2.start_instances(InstanceIds=list(instance_ids)))


def stop(instance_ids: Sequence[str]) -> None:
    ec2: EC2Client = aws.client("ec2")
    ec2.stop_instances(InstanceIds=list(instance_ids))


def hibernate(instance_ids: Sequence[str]) -> None:
    ec2: EC2Client = aws.client("ec2")
    ec2.stop_instances(InstanceIds=list(instance_ids), Hibernate=True)


def _host(deployment: Deployment, described: "InstanceTypeDef", tags: Mapping[str, str]) -> Host:
    cpu = described.get("CpuOptions", {})
    instance = Instance(
        id=described["InstanceId"],
        zone=described["Placement"]["AvailabilityZone"],
        state=described["State"]["Name"],
        launched_at=described["LaunchTime"].timestamp(),
        type=described["InstanceType"],
        vcpus=cpu.get("CoreCount", 0) * cpu.get("ThreadsPerCore", 1),
        detailed_monitoring=described.get("Monitoring", {}).get("State") == "enabled",
        can_hibernate=described.get("HibernationOptions", {}).get("Configured", False),
        hibernated=described.get("StateReason", {}).get("Code") == _HIBERNATED,
        failure=_failure(described),
    )
    addresses = [described.get("PrivateIpAddress", "")]
    for interface in described.get("NetworkInterfaces", []):
        addresses += [item["PrivateIpAddress"] for item in interface.get("PrivateIpAddresses", [])]
        addresses += [item["Ipv6Address"] for item in interface.get("Ipv6Addresses", [])]
    return Host(
        with_tags(instance, tags),
        vpc=described.get("VpcId", ""),
        addresses=tuple(dict.fromkeys(filter(None, addresses))),
        has_profile="IamInstanceProfile" in described,
        excluded=_why_excluded(deployment, described, tags),
    )


def _failure(described: "InstanceTypeDef") -> Failure | None:
    reason = described.get("StateReason", {})
    if not (code := reason.get("Code")) or code in _ASKED_FOR:
        return None
    return Failure(code, (reason.get("Message") or code)[:200])


def _why_excluded(
    deployment: Deployment, described: "InstanceTypeDef", tags: Mapping[str, str]
) -> str:
    if key := flag(tags, *_EXCLUDING_TAGS):
        return f"it is tagged {key}"
    if (operator := described.get("Operator", {})).get("Managed"):
        return f"it is managed by {operator.get('Principal', 'an AWS service')}"
    for key in tags:
        if key.lower().startswith(_MANAGER_TAGS):
            manager = next(name for keys, name in _MANAGERS.items() if key.lower().startswith(keys))
            return f"it belongs to {manager}"
    if tags.get(_SUBFLEET_TAG) and _SUBFLEET_TAG not in deployment.fleet_tags:
        return "it belongs to a CloneSquad subfleet"
    return ""
