# Multilingual MiniLM: 50 languages, 0.5 GB.
defaults:
  - none

model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
