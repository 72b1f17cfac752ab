# The commonest training class.
_target_: clx.methods.baselines.Majority
