# null leaves a setting to W&B, which reads its environment variables and what `wandb offline` or `wandb init` saved.
_target_: clx.training.tracking.LoggerSettings
wandb: true
project: null  # `clx`, if W&B has none either
entity: null
mode: null  # online, disabled, or offline to sync later
upload: []  # any of [report, model]; the report quotes documents, and the model holds words of the training text
