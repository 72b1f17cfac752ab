# Logistic regression, with a squared penalty on scoring a text and its translation differently.
_target_: clx.methods.lrcj.LrcjFrobenius
mu: 1.0  # how strongly a text and its translation are pulled to the same scores
ridge: null  # the penalty on the table's squared norm; null is ridge_scale over the number of documents
ridge_scale: 0.25
ridge_scale_multilabel: 2.6  # in its place with several labels
tied: null  # true is one table for both sides of the pairs, and false one each; null goes by untie_from
untie_from: 3000  # With fewer pairs, the names and cognates that tying carries over gain more than false friends cost.
target_ridge: null  # the ridge on an untied table of a language without labels; null is 1 over the number of pairs
evidence: true  # a lighter ridge on a feature's weight for the classes that it goes with; always on with several labels
evidence_smoothing: 3.0  # Each feature is counted as if this many more documents had it, with the usual labels.
evidence_floor: 0.5  # No weight's ridge is more than `ridge` over this.
dimensions: null  # k, with a fixed W drawn from N(0, 1); null is W = I
intercept: true
correct: true  # centre and rescale the scores; false leaves them as they were learned
refit: true  # with `correct`: fit the target's table again, to the classes of the pairs in their context
gloss: true  # with `refit`, for short documents: mix in naive Bayes on their word-by-word translations
separate_from: 100  # With this many classes, the documents are fitted first, and the pairs after. null is never.
sparse_from: 200  # With this many as well, a table keeps only its strong weights. null is never.
keep_best_every: null  # Every so many steps, score data.dev or held-out documents, and keep the best.
