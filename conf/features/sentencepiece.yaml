# The pieces of a SentencePiece model, which is learned from the training text and saved in the clx model.
_target_: clx.text.pieces.Pieces
pieces: 16000  # at most
min_texts: 2  # A feature is kept if this many texts have it.
