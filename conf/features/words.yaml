# Whole words. Scripts that are written without spaces still give n-grams.
defaults:
  - ngrams

ngram: 0
