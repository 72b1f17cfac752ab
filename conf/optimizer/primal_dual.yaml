# For lrcj_l1: the method of multipliers, with a proximal step on the pairs' residual and L-BFGS on the table.
_target_: clx.optim.primal_dual.PrimalDual
steps: 300  # at most, for each fit
history: 5
tolerance: 1.0e-3  # Stop when neither the table nor the multipliers change the objective by this share.
width: 0.3  # of the smoothing, in scores. It changes the speed, and not the optimum.
round_steps: 15  # of L-BFGS, between moves of the multipliers
