# The Reviews task: English to German sentiment in one domain of Webis-CLS-10. Develop with data.test=de/train.
defaults:
  - files

root: corpora
reader:
  _target_: clx.data.corpora.Webis
  folder: ${data.root}/webis-cls-10
  domain: books  # or dvd, or music
train: en/train
test: de/test
parallel: ${data.root}/en-de
