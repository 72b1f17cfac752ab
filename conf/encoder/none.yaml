_target_: clx.encoder.settings.EncoderSettings
model: null  # a sentence-transformers model to learn from: its owner/model at Hugging Face, or its folder
revision: null  # a commit, tag or branch; null is the tested one of a preset, or else main
tokens: 128  # the most that are read of a text
cache: null  # the folder of the vectors that runs share; null is clx in the user's cache folder
cache_gb: 2  # its largest size; 0 keeps nothing
