# The paper's mini-batches. Its step size is 1, which on tf-idf features needs several times as many steps.
_target_: clx.optim.minibatches.Adagrad
steps: 1000  # for each fit
step_size: 0.1
document_batch: 100
pair_batch: 50000
