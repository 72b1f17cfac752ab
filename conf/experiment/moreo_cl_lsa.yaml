# @package _global_
defaults:
  - moreo_polybow
  - override /method: cl_lsa

method:
  most_dimensions: 1000
