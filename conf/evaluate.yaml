defaults:
  - run
  - _self_
  - data: files

model: ???  # the model's folder, or [OLD,NEW] to compare two
output: null  # a .json file, or a folder for evaluation.json; null is the run's folder
use_encoder: unsure  # when a model that has an encoder uses it: unsure, never or always; --encoder sets it too
encoder_model: null  # a folder that has that encoder, or its name to download it
device: auto  # where that encoder runs: auto, cpu, cuda or cuda:N; --device sets it too
fail_if_worse: false  # exit with status 3 if NEW is clearly worse, overall or in a language; --fail-if-worse sets it too

hydra:
  help:
    template: |
      Score a saved model on labelled documents, for each language and each class. Or compare two models.

      usage: clx evaluate model=FOLDER data.test=FILE [KEY=VALUE ...]

        clx evaluate model=model data.test=checked.csv output=scores.json
        clx evaluate 'model=[old,new]' data.test=checked.csv fail_if_worse=true

      Settings:

      $CONFIG
