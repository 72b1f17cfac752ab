"""What `clx train` and `clx evaluate` need as Hydra jobs: their settings, folders, sweeps and screens."""
