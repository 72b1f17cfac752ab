# JRC-Acquis 3.0 in the languages of data=rcv, split 70/30 with a document's translations together.
defaults:
  - files

root: corpora
reader:
  _target_: clx.data.corpora.Acquis
  folder: ${data.root}/jrc-acquis
  languages: [en, it, es, fr, de]
  years: [2006]
  seed: 0  # decides the split
train: train
test: test
