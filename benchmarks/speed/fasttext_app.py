"""The peer of `clx serve`: fastText behind FastAPI, with the same `/predict`. PEER_MODEL names its model.

The route is `async` and has a return type, which are the quickest of FastAPI's usual ways.
"""

import os
from typing import TypedDict

import fasttext
from fastapi import FastAPI
from pydantic import BaseModel

app, model = FastAPI(), fasttext.load_model(os.environ["PEER_MODEL"])


class Query(BaseModel):
    texts: list[str]


class Answer(TypedDict):
    predicted: str
    confidence: float


@app.post("/predict")
async def predict(query: Query) -> dict[str, list[Answer]]:
    answers = zip(*model.predict(query.texts), strict=True)
    return {"predictions": [{"predicted": labels[0], "confidence": chances.item()} for labels, chances in answers]}
