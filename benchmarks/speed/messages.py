"""`model.predict` on the same Swahili texts, plain, as mail and as HTML."""

from functools import partial

import clx
from benchmarks.speed.inputs import Inputs
from benchmarks.tables import markdown
from benchmarks.timing import race
from benchmarks.wrappings import KINDS, wrapped


def run(inputs: Inputs) -> None:
    model, rows = clx.load(inputs.news_model), []
    kinds = {"mail": [kind for kind in KINDS if kind != "HTML"], "HTML": ["HTML"]}
    for name, texts in inputs.texts("sw").items():
        forms = {"plain": texts} | {form: wrapped(texts, test=True, kinds=kinds[form]) for form in kinds}
        given, detected = (
            race({form: partial(model.predict, batch, language, 1) for form, batch in forms.items()}, rounds=9)
            for language in ("sw", None)
        )
        for form, batch in forms.items():
            size = sum(len(text.encode()) for text in batch)
            rates = (
                cell
                for seconds in (given[form], detected[form])
                for cell in (f"{len(batch) / seconds:,.0f}", f"{size / seconds / 1e6:.0f}")
            )
            rows.append([name, form, f"{size / len(batch):,.0f}", *rates])
    markdown(["Swahili, one thread", "form", "bytes each", "a second", "MB/s", "detecting, a second", "MB/s"], rows)
