# The Short reviews task: M-ABSA's categories, from English to German. Develop with data.test=de/dev.
defaults:
  - aspects

train: en/train
test: de/test
parallel: ${data.root}/en-de
