# The Intents task, into one of amh, hau, lug, swa, xho and yor. Each has its own English labels.
defaults:
  - files

root: corpora
languages: swa
train: ${data.root}/short-texts/intents/${data.languages}/train.csv
language: en
parallel:
  - ${data.root}/mafand
  - ${data.root}/ntrex
unlabelled: ${data.root}/short-texts/intents/${data.languages}/inbox.csv
test: ${data.root}/short-texts/intents/${data.languages}/test.csv
