"""The run from settings to a saved model, on Lightning, Hydra and W&B."""

# This is not in config.py, so that the estimator can have it without importing Hydra.
CHOSEN_GROUPS = ("method", "features", "optimizer", "experiment", "encoder")  # Their files decide the model.
