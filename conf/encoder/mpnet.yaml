# Multilingual MPNet: 50 languages, 1.1 GB.
defaults:
  - none

model: sentence-transformers/paraphrase-multilingual-mpnet-base-v2
