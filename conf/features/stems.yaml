# Snowball stems. A language that has no stemmer keeps its words, and one that has no stop list keeps them all.
_target_: clx.text.stems.Stems
min_texts: 2  # A feature is kept if this many texts have it.
drop_stop_words: true
