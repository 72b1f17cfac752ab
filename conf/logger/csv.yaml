# metrics.csv in the run's folder. Nothing leaves the machine.
_target_: clx.training.tracking.LoggerSettings
csv: true
