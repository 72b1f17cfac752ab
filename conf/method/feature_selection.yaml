# The features with most information gain, picked by each class in turn.
defaults:
  - polybow

_target_: clx.methods.polylingual.FeatureSelection
dimensions: 5000  # at most
