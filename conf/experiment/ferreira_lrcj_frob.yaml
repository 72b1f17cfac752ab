# @package _global_
# Ferreira's LRCJ: a table for each language, no intercept, and AdaGrad with the best of every 25th step kept.
# The paper takes 100 to 2,000 steps, and does not give its grid. Add data.dev=FILE to tune on the target.
defaults:
  - override /method: lrcj_frob
  - override /features: paper
  - override /optimizer: adagrad

method:
  tied: false
  target_ridge: 0.0
  evidence: false
  intercept: false
  correct: false
  keep_best_every: 25
optimizer:
  steps: 500
  step_size: 1.0
tuning:
  by: documents
  grid:
    method.mu: [0.01, 0.1, 1.0]
    method.ridge: [1.0e-8, 1.0e-7, 1.0e-6]
