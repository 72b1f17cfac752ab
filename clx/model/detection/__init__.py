"""Language detection: the detector, its decision rule and its compiled kernels."""
