provider "aws" {
  profile = var.hub.profile
  region  = var.hub.region
}

provider "aws" {
  alias   = "member"
  profile = var.member.profile
  region  = var.member.region
}
