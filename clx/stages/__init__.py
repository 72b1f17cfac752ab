"""The stages of training, one to a file. clx/training/pipeline.py calls them in order."""
