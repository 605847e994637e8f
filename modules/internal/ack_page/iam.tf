locals {
  # The attribute names are those in alarmloop/reminder/services/acks.py.
  statements = flatten([
    {
      Sid      = "ShowOneEpisode"
      Effect   = "Allow"
      Action   = ["dynamodb:GetItem"]
      Resource = var.ledger.arn
      Condition = {
        "ForAllValues:StringEquals" = { "dynamodb:Attributes" = ["id", "shown", "link_secret", "answer"] }
        StringEqualsIfExists        = { "dynamodb:Select" = "SPECIFIC_ATTRIBUTES" }
      }
    },
    {
      Sid      = "RecordAnAnswer"
      Effect   = "Allow"
      Action   = ["dynamodb:UpdateItem"]
      Resource = var.ledger.arn
      Condition = {
        "ForAllValues:StringEquals" = { "dynamodb:Attributes" = ["id", "link_secret", "answer"] }
        StringEqualsIfExists        = { "dynamodb:ReturnValues" = "NONE" }
      }
    },
    var.kms_key_arn == null ? [] : [{
      Sid       = "OpenTheEncryptedLedger"
      Effect    = "Allow"
      Action    = ["kms:Decrypt"]
      Resource  = var.kms_key_arn
      Condition = { StringLike = { "kms:ViaService" = "dynamodb.*" } }
    }],
  ])
}
