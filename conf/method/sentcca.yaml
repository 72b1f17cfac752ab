# @package _global_
# Word vectors from PMI and an SVD, aligned by CCA on the pairs, and then logistic regression.
defaults:
  - override /features: words

method:
  _target_: clx.methods.sentcca.SentCca
  dimensions: 40  # k, after CCA
  lsa_dimensions: 300  # after the SVD, at most
  window: 5  # words on either side
  contexts: 2000  # the PMI matrix has a column for this many of the commonest words
  singular_power: 0.5  # Word vectors are scaled by the singular values to this power.
  cca_ridge: 1.0  # added to each side's variances, as a share of their mean
  ridge: 3.0e-3  # the classifier's
  correct: true  # centre and rescale the scores
