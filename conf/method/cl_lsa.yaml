# Cross-lingual latent semantic analysis.
defaults:
  - polybow

_target_: clx.methods.polylingual.ClLsa
dimensions: null  # null is the data's rank, up to most_dimensions
most_dimensions: 500
cost: 3.0
