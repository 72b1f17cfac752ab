# The source's classifier labels the pairs, and a classifier for the target learns from those labels.
_target_: clx.methods.baselines.Projected
ridge: 3.0e-4  # the source classifier's
target_ridge: 1.0e-4
correct: true  # centre and rescale the scores
