# @package _global_
defaults:
  - moreo_polybow
  - override /method: ri

method:
  unit_length: false
