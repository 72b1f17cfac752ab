# Ferreira's translations, for documents of your own in data.train: German and English from Europarl v7.
defaults:
  - files

root: corpora
parallel:
  - ${data.root}/europarl/europarl-v7.de-en.de
  - ${data.root}/europarl/europarl-v7.de-en.en
most_pairs: 500000
