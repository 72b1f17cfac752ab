# The Commands task: 15 intents, from English to four languages. It has no inbox, and nothing to develop on.
defaults:
  - files

root: corpora
train: ${data.root}/short-texts/commands/de/train.csv  # Each language's folder has the same English file.
language: en
parallel:
  - ${data.root}/en-de
  - ${data.root}/short-texts/pairs/news/id.csv
  - ${data.root}/short-texts/pairs/news/tr.csv
  - ${data.root}/ntrex/*-src.eng.txt
  - ${data.root}/ntrex/*-ref.zho-CN.txt
test:
  de: ${data.root}/short-texts/commands/de/test.csv
  id: ${data.root}/short-texts/commands/id/test.csv
  tr: ${data.root}/short-texts/commands/tr/test.csv
  zh: ${data.root}/short-texts/commands/zh/test.csv
