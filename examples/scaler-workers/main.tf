# Workers that run only while their queue has jobs. Each finishes its job before it is stopped.

locals {
  fleet_tags = { "alarmloop:fleet" = var.name }
}

resource "aws_sqs_queue" "jobs" {
  name                    = var.name
  sqs_managed_sse_enabled = true
  # Longer than the longest job, or a second worker would take the same one.
  visibility_timeout_seconds = var.longest_job_minutes * 60 + 60
}

resource "aws_instance" "worker" {
  #checkov:skip=CKV_AWS_8:The account's default for EBS encryption applies.
  #checkov:skip=CKV_AWS_126:The scaler reads the queue, not the instances' metrics.
  #checkov:skip=CKV_AWS_135:Current instance types are optimised for EBS by default.
  count = var.instances

  ami                  = var.ami
  instance_type        = var.instance_type
  subnet_id            = element(var.subnet_ids, count.index)
  iam_instance_profile = aws_iam_instance_profile.worker.name
  tags                 = merge(local.fleet_tags, { Name = "${var.name}-${count.index + 1}" })

  lifecycle {
    ignore_changes = [tags["alarmloop:excluded"], tags["alarmloop:protected"]]
  }
}

# If your account encrypts new volumes with a customer managed key, add it in ebs_kms_key_arns.
module "scaler" {
  source = "../../modules/scaler"

  name                = var.name
  fleet_tags          = local.fleet_tags
  min_instances       = 0
  warmup              = var.warmup
  outside_start_grace = var.outside_start_grace
  scale_in_delay      = var.scale_in_delay

  # Slot 00 is CPU by default. The queue takes its place.
  alarm_slots = { "00" = "sqs:${aws_sqs_queue.jobs.name},PerInstance=${var.jobs_per_instance}" }

  hooks = {
    # This returns when the worker has finished its job, if its unit has TimeoutStopSec=infinity.
    before_stop = "systemctl stop worker"
  }
}
