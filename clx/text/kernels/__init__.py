"""The compiled featuriser.

Every stage is a flat loop over a block of words, with few branches that depend on the text, so that the processor can
overlap its memory accesses. Indices are unsigned, which spares every access a test for a negative index.
"""
