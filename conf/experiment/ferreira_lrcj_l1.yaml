# @package _global_
# As ferreira_lrcj_frob, with the ℓ1 coupling, k = 40 and subgradients.
defaults:
  - ferreira_lrcj_frob
  - override /method: lrcj_l1

tuning:
  grid:
    method.mu: [0.003, 0.03, 0.3]
    method.ridge: [1.0e-7, 1.0e-6, 1.0e-5]
