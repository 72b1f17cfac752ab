# @package _global_
# The entries of ±√3 are divided by √dimensions. Unscaled they act as C = 5,000, at which the SVMs do not converge.
defaults:
  - moreo_polybow
  - override /method: achlioptas
