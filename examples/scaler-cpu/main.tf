# Starts instances as mean CPU nears 75%, and stops them when it is below about 50%.

module "scaler" {
  source = "../../modules/scaler"

  name              = "web"
  fleet_tags        = var.fleet_tags
  min_instances     = var.min_instances
  target_group_arns = var.target_group_arns
  observe_only      = var.observe_only

  # With no target group, nothing shows that an instance's work is done.
  allow_undrained_stops = var.allow_undrained_stops
}
