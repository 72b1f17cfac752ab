# Plain stochastic gradient descent, with which Ferreira trains SentCCA's classifier.
_target_: clx.optim.minibatches.Sgd
steps: 1000  # for each fit
step_size: 10.0  # Step t is this over √t.
document_batch: 100
pair_batch: 50000
