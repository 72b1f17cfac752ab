# Moreo, Esuli and Sebastiani's sample of Reuters RCV1 and RCV2, split 70/30.
defaults:
  - files

root: corpora
reader:
  _target_: clx.data.corpora.Reuters
  files:
    en: ${data.root}/rcv1/**/*.xml
    it: ${data.root}/rcv2/italian/**/*.xml
    es: ${data.root}/rcv2/spanish/**/*.xml
    fr: ${data.root}/rcv2/french/**/*.xml
    de: ${data.root}/rcv2/german/**/*.xml
  first_day: "1997-04-19"
  last_day: "1997-08-19"
  stories: 8000  # for each language
  seed: 0  # decides the sample and the split
train: train
test: test
