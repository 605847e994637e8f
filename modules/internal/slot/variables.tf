variable "id" {
  description = "The slot's number, such as 00."
  type        = string
}

variable "text" {
  description = "The slot's MetaString. What follows its head may be unknown at plan."
  type        = string
}

variable "placeholders" {
  description = "Values for each {Name} in the address of an alarm file."
  type        = map(string)
}
