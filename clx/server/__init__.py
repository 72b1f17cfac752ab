"""`clx serve`: a model behind HTTP. `app.py` has the routes."""

import os

# aiohttp reads this when it is imported, and then uses its Python parser. Its C parser rejects a URL with raw UTF-8,
# which is what curl sends for `/sort?name=Größe.csv`.
os.environ["AIOHTTP_NO_EXTENSIONS"] = "1"
