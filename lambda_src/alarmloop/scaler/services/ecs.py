"""ECS container instances, which no tag gives away."""

from alarmloop import aws


def clusters_by_instance() -> dict[str, str]:
    ecs = aws.client("ecs")
    found = {}
    for clusters in ecs.get_paginator("list_clusters").paginate():
        for cluster in clusters["clusterArns"]:
            for page in ecs.get_paginator("list_container_instances").paginate(cluster=cluster):
                if arns := page["containerInstanceArns"]:
                    answer = ecs.describe_container_instances(
                        cluster=cluster, containerInstances=arns
                    )
                    for node in answer["containerInstances"]:
                        found[node.get("ec2InstanceId", "")] = cluster.rpartition("/")[2]
    return found
