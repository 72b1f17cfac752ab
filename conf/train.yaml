defaults:
  - run
  - _self_
  - data: sample
  - features: ngrams
  - optimizer: lbfgs
  - method: lrcj_frob  # after the groups for which a method may name its own default
  - encoder: none
  - logger: csv
  - stages  # the stages' constants, from the dataclasses in clx/stages/settings.py
  - experiment: null

tuning:
  _target_: clx.training.settings.Tuning
  grid: null  # settings to choose from, for each language, as in {method.mu: [1, 3, 10]}
  by: auto  # dev, held-out pairs or held-out documents; auto is the first of those that there is

trainer:
  _target_: clx.training.distributed.TrainerSettings
  devices: 1  # GPUs, or CPU processes, on each machine; they share out the pairs
  num_nodes: 1

device: auto  # auto, cpu, cuda or cuda:N
seed: 0  # decides what is held out, and the mini-batches
output: null  # the model's folder; null is `model` in the run's folder
overwrite: false  # replace a model even if that loses languages, or it is an earlier sweep's
resume: null  # the folder of a run that was stopped, to go on with
extend: null  # a model to add the languages of data.parallel to; data.train must be the same

hydra:
  callbacks:
    summary:
      _target_: clx.cli.jobs.sweep.SweepRanking
  help:
    template: |
      Learn a classifier from labelled documents and translations. With no data given, it uses a bundled sample.

      usage: clx train [-m] [KEY=VALUE ...]

        clx train data.train=tickets.csv data.language=en data.parallel=memory.tmx output=model
        clx train data.train=tickets.csv data.unlabelled=inbox.csv encoder=labse output=model
        clx train -m method.mu=1,3,10

      Groups, chosen as in optimizer=adagrad:

      $APP_CONFIG_GROUPS
      Settings, changed as in method.mu=10:

      $CONFIG
