# LaBSE: 109 languages, 1.9 GB.
defaults:
  - none

model: sentence-transformers/LaBSE
