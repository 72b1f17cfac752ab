# @package _global_
# LRCJ with an ℓ1 penalty on the pairs' residual. lrcj_frob.yaml describes the settings.
defaults:
  - override /optimizer: primal_dual

method:
  _target_: clx.methods.lrcj.LrcjL1
  mu: 1.0
  ridge: 1.0e-2
  ridge_scale: 0.25
  ridge_scale_multilabel: 2.6
  tied: null
  untie_from: 3000
  target_ridge: 3.0e-3
  evidence: false
  evidence_smoothing: 3.0
  evidence_floor: 0.5
  dimensions: 40
  intercept: true
  correct: true
  refit: false
  keep_best_every: null
