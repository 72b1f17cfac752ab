# Achlioptas's random projection.
defaults:
  - polybow

_target_: clx.methods.polylingual.Achlioptas
dimensions: 5000
unit_length: true  # false gives the paper's entries of ±√3
