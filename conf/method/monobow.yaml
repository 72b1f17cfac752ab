# A bag of words and SVMs for each labelled language alone.
defaults:
  - polybow

_target_: clx.methods.polylingual.MonoBow
