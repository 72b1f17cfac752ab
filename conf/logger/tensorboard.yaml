# Event files in the run's folder, for `tensorboard --logdir runs`. Nothing leaves the machine.
_target_: clx.training.tracking.LoggerSettings
tensorboard: true
