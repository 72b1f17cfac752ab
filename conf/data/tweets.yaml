# The Tweets task: three classes of sentiment, from English to Arabic and Spanish.
defaults:
  - files

root: corpora
train: ${data.root}/short-texts/tweets/es/train.csv  # Each language's folder has the same English file.
language: en
parallel:
  - ${data.root}/short-texts/pairs/news/ar.csv
  - ${data.root}/short-texts/pairs/news/es.csv
unlabelled:
  ar: ${data.root}/short-texts/tweets/ar/inbox.csv
  es: ${data.root}/short-texts/tweets/es/inbox.csv
test:
  ar: ${data.root}/short-texts/tweets/ar/test.csv
  es: ${data.root}/short-texts/tweets/es/test.csv
