# @package _global_
# Each target word takes the weights of the source word that it aligns with most often.
defaults:
  - override /features: words

method:
  _target_: clx.methods.baselines.Glossed
  ridge: 3.0e-3  # the source classifier's
  rounds: 5  # of IBM Model 1
  correct: true  # centre and rescale the scores
