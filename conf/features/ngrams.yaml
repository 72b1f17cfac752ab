# Words and their character 4-grams.
_target_: clx.text.featuriser.Features
ngram: 4
min_texts: 2  # A feature is kept if this many texts have it.
