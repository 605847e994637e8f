variable "chat_topic_arn" {
  description = "A topic that Amazon Q Developer (Chatbot) posts to Slack or Teams."
  type        = string
}

variable "pager_topic_arn" {
  description = "A topic with a pager's CloudWatch integration subscribed."
  type        = string
}

variable "time_zone" {
  description = "Where the team sleeps."
  type        = string
}
