"""Pretrained sentence encoders. Nothing here imports torch until a text must be encoded."""
