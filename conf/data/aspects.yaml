# The Aspects task: M-ABSA's categories, labelled in five languages, with no translations. Develop with data.test=dev.
defaults:
  - files

root: corpora
reader:
  _target_: clx.data.corpora.Mabsa
  folder: ${data.root}/m-absa
  languages: [en, de, fr, es, nl]
  fewest_documents: 10  # A class is kept if this many training rows have it.
train: train
test: test
