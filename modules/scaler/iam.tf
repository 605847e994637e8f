locals {
  in_fleet = { StringEquals = { for key, value in local.fleet_tags : "aws:ResourceTag/${key}" => value } }

  # Observing leaves only the right to register, with which a destroy ends an earlier drain.
  targets = (
    var.observe_only
    ? { Action = ["elasticloadbalancing:RegisterTargets"] }
    : { Action = ["elasticloadbalancing:DeregisterTargets", "elasticloadbalancing:RegisterTargets"] }
  )

  statements = flatten([
    # None of these can be narrowed; on anything less than "*", composite alarms are left out.
    {
      Sid    = "Observe"
      Effect = "Allow"
      Action = [
        "cloudwatch:DescribeAlarms",
        "cloudwatch:GetMetricData",
        "ec2:DescribeInstanceStatus",
        "ec2:DescribeInstances",
        "elasticloadbalancing:DescribeTags",
        "elasticloadbalancing:DescribeTargetGroups",
        "elasticloadbalancing:DescribeTargetHealth",
      ]
      Resource = "*"
    },
    {
      Sid      = "KeepState"
      Effect   = "Allow"
      Action   = ["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:Query", "dynamodb:UpdateItem"]
      Resource = aws_dynamodb_table.state.arn
    },
    {
      Sid      = "KeepOwnAlarms"
      Effect   = "Allow"
      Action   = ["cloudwatch:DeleteAlarms", "cloudwatch:PutMetricAlarm", "cloudwatch:TagResource"]
      Resource = "arn:${local.partition}:cloudwatch:${local.region}:${local.account}:alarm:${local.alarm_prefix}i-*"
    },
    var.observe_only ? [] : [{
      Sid       = "StartAndStopTheFleet"
      Effect    = "Allow"
      Action    = ["ec2:StartInstances", "ec2:StopInstances"]
      Resource  = "arn:${local.partition}:ec2:${local.region}:${local.account}:instance/*"
      Condition = local.in_fleet
    }],
    {
      Sid       = "UseTaggedTargetGroups"
      Effect    = "Allow"
      Action    = local.targets.Action
      Resource  = "arn:${local.partition}:elasticloadbalancing:${local.region}:${local.account}:targetgroup/*"
      Condition = local.in_fleet
    },
    length(var.target_group_arns) == 0 ? [] : [{
      Sid      = "UseListedTargetGroups"
      Effect   = "Allow"
      Action   = local.targets.Action
      Resource = local.target_group_arns
    }],
    var.observe_only || length(var.ebs_kms_key_arns) == 0 ? [] : [{
      Sid       = "AttachEncryptedVolumes"
      Effect    = "Allow"
      Action    = ["kms:CreateGrant"]
      Resource  = [for arn in var.ebs_kms_key_arns : trimspace(arn)]
      Condition = { Bool = { "kms:GrantIsForAWSResource" = "true" } }
    }],
    var.kms_key_arn == null ? [] : [{
      Sid       = "OpenEncryptedState"
      Effect    = "Allow"
      Action    = ["kms:Decrypt"]
      Resource  = var.kms_key_arn
      Condition = { StringLike = { "kms:ViaService" = "dynamodb.*" } }
    }],
    local.sns_topic_arn == null ? [] : [{
      Sid      = "TellOfActions"
      Effect   = "Allow"
      Action   = ["sns:Publish"]
      Resource = local.sns_topic_arn
    }],
    local.health_topic_arn == null ? [] : [{
      Sid      = "CheckTheHealthTopic"
      Effect   = "Allow"
      Action   = ["sns:GetTopicAttributes"]
      Resource = local.health_topic_arn
    }],
    # Whichever key the topic has, and only for that topic.
    local.sns_topic_arn == null ? [] : [{
      Sid       = "TellAnEncryptedTopic"
      Effect    = "Allow"
      Action    = ["kms:Decrypt", "kms:GenerateDataKey*"]
      Resource  = "arn:${local.partition}:kms:*:*:key/*"
      Condition = { StringEquals = { "kms:EncryptionContext:aws:sns:topicArn" = local.sns_topic_arn } }
    }],
  ])
}
