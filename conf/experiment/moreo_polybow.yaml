# @package _global_
# Moreo, Esuli and Sebastiani's settings: every stem but the stop words, C = 1 and a threshold of 0.
defaults:
  - override /method: polybow
  - override /features: stems

features:
  min_texts: 1
method:
  cost: 1.0
  tune_thresholds: false
