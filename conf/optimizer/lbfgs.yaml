_target_: clx.optim.lbfgs.Lbfgs
steps: 300  # at most, for each fit
history: 5
tolerance: 1.0e-4  # Stop when a step promises less than this share of the objective.
