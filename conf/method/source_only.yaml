# The source's classifier, applied to every language as it is.
_target_: clx.methods.baselines.SourceOnly
ridge: 3.0e-4
