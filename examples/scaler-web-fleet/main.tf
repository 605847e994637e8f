# A whole web fleet: instances, a load balancer, and the scaler that starts and stops them.
# Its plan stays empty however many instances are stopped.

locals {
  fleet_tags = { "alarmloop:fleet" = var.name }
}

resource "aws_instance" "web" {
  #checkov:skip=CKV2_AWS_41:The web server calls no AWS service.
  #checkov:skip=CKV_AWS_8:The account's default for EBS encryption applies.
  #checkov:skip=CKV_AWS_88:The subnets have no NAT gateway; only the load balancer may connect.
  #checkov:skip=CKV_AWS_126:The scaler works on EC2's free metrics too; see detailed_monitoring.
  #checkov:skip=CKV_AWS_135:Current instance types are optimised for EBS by default.
  count = var.instances

  ami                         = var.ami
  instance_type               = var.instance_type
  subnet_id                   = element(var.subnet_ids, count.index)
  vpc_security_group_ids      = [aws_security_group.web.id]
  associate_public_ip_address = true
  monitoring                  = var.detailed_monitoring
  tags                        = merge(local.fleet_tags, { Name = "${var.name}-${count.index + 1}" })

  lifecycle {
    ignore_changes = [
      # A stopped instance has no public address, and Terraform would replace it to get one.
      associate_public_ip_address,
      # People set these by hand, and an apply would remove them.
      tags["alarmloop:excluded"],
      tags["alarmloop:protected"],
    ]
  }
}

# There is no aws_lb_target_group_attachment: the scaler registers and deregisters the instances.
resource "aws_lb_target_group" "web" {
  #checkov:skip=CKV_AWS_378:Traffic stays inside the VPC.
  name     = var.name
  port     = 80
  protocol = "HTTP"
  vpc_id   = var.vpc_id

  health_check {
    path     = var.health_check_path
    interval = 10
  }
}

# If your account encrypts new volumes with a customer managed key, add it in ebs_kms_key_arns.
module "scaler" {
  source = "../../modules/scaler"

  name                = var.name
  fleet_tags          = local.fleet_tags
  target_group_arns   = [aws_lb_target_group.web.arn]
  min_instances       = var.min_instances
  warmup              = var.warmup
  outside_start_grace = var.outside_start_grace
  scale_in_delay      = var.scale_in_delay
}
