# Gliozzo and Strapparava's multilingual domain model.
defaults:
  - polybow

_target_: clx.methods.polylingual.Mdm
dimensions: null  # null is the data's rank, up to most_dimensions
most_dimensions: 400
cost: 0.3
