# @package _global_
# Ferreira's split baseline: AdaGrad with a step of 1, then up to 10,000 iterations of least squares with no ridge.
defaults:
  - override /method: split
  - override /features: paper
  - override /optimizer: adagrad

method:
  target_ridge: 0.0
  iterations: 10000
  correct: false
optimizer:
  steps: 500
  step_size: 1.0
tuning:
  by: documents
  grid:
    method.ridge: [1.0e-8, 1.0e-7, 1.0e-6]
