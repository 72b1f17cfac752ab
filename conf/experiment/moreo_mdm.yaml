# @package _global_
defaults:
  - moreo_polybow
  - override /method: mdm
