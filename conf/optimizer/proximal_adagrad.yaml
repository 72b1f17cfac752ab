# AdaGrad with an ℓ1 penalty on the weights, which leaves exact zeros and so a smaller model.
defaults:
  - adagrad

_target_: clx.optim.minibatches.ProximalAdagrad
lasso: 1.0e-5  # the penalty on the sum of the table's absolute values
