# @package _global_
# Ferreira's SentCCA: a window of 5, an SVD to 640, k = 40, and 1,000 steps of SGD at η/√t. The grid is clx's.
defaults:
  - override /method: sentcca
  - override /features: paper
  - override /optimizer: sgd

method:
  lsa_dimensions: 640
  correct: false
tuning:
  by: documents
  grid:
    optimizer.step_size: [3.0, 30.0]
    method.ridge: [1.0e-4, 1.0e-3, 1.0e-2]
