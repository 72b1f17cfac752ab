# Hydra's own settings, for every command.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

threads: null  # null is every core

hydra:
  run:
    # With microseconds, runs started together get a folder each.
    dir: ${oc.env:CLX_RUNS,runs}/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: ${hydra.run.dir}
    subdir: ${hydra.job.num}
  job:
    chdir: false
