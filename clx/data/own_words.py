"""Reducing a run's documents to their writers' own words, as the model will every text that it is given."""

from dataclasses import replace

import numpy as np

from clx.data.labelled import Labelled
from clx.messages.boilerplate import Boilerplate, BoilerplateSettings
from clx.messages.reading import extract_own_words
from clx.text.folding import folding_table
from clx.text.texts import Texts

_READ = 50_000  # Of more documents of a kind, boilerplate is learned from an even sample.


def learn_boilerplate(labelled: Labelled, unlabelled: Labelled, settings: BoilerplateSettings) -> Boilerplate:
    rows, others = (slice(None, None, len(part.texts) // _READ + 1) for part in (labelled, unlabelled))
    empty = Boilerplate.create_empty(folding_table(marks=True))
    documents: dict[str, list[str] | None] = dict.fromkeys(extract_own_words(Texts.of(unlabelled.texts[others]), empty))
    documents |= zip(extract_own_words(Texts.of(labelled.texts[rows]), empty), labelled.labels[rows], strict=True)
    return Boilerplate.learn(documents, empty.folding, settings)


def with_own_words(documents: Labelled, boilerplate: Boilerplate | None, where: str, notes: list[str]) -> Labelled:
    given, texts = Texts.of(documents.texts), list(documents.texts)
    read = extract_own_words(given, boilerplate)
    changed = np.flatnonzero(read.sizes != given.sizes)
    for row, text in zip(changed.tolist(), read[changed], strict=True):
        texts[row] = text.strip()
    if len(changed):
        notes.append(f"{where}: texts learned without their markup, links or segments of no weight: {len(changed):,}.")
    return replace(documents, texts=texts)
