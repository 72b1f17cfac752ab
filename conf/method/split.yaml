# A classifier for the source, and then the target table that best repeats its scores on the pairs.
_target_: clx.methods.baselines.Split
ridge: 3.0e-4  # the source classifier's
target_ridge: 1.0e-4  # that of the least squares
iterations: 200  # of conjugate gradients, at most
correct: true  # centre and rescale the scores
