# Ferreira's: a sentence is the mean of its known words, and a document the mean of its sentences.
_target_: clx.text.means.Means
min_texts: 1  # A feature is kept if this many texts have it.
