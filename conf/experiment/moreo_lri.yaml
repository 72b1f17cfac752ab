# @package _global_
defaults:
  - moreo_polybow
  - override /method: lri

method:
  unit_length: false
