# The Banking task: 77 kinds of support question, from English to Arabic.
defaults:
  - files

root: corpora
train: ${data.root}/short-texts/banking/ar/train.csv
language: en
parallel: ${data.root}/short-texts/pairs/news/ar.csv
unlabelled:
  ar: ${data.root}/short-texts/banking/ar/inbox.csv
test:
  ar: ${data.root}/short-texts/banking/ar/test.csv
