# Lightweight random indexing: index vectors with two non-zeros.
defaults:
  - polybow

_target_: clx.methods.polylingual.LightweightRandomIndexing
dimensions: null  # null is the number of features
unit_length: true  # false gives the paper's entries of ±1
