# One bag of words for all labelled languages, and a linear SVM for each class.
_target_: clx.methods.polylingual.PolyBow
cost: 1.0  # the SVMs' C
tune_thresholds: true  # for multi-label data; false says yes where a margin is above 0
