# Random indexing.
defaults:
  - polybow

_target_: clx.methods.polylingual.RandomIndexing
dimensions: 5000
non_zeros: null  # in an index vector; null is a hundredth of the dimensions
unit_length: true  # false gives the paper's entries of ±1
