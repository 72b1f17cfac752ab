"""A scope model with fixed weights, for tests that must not depend on the fitted one."""

from dataclasses import replace

import numpy as np

from clx.model.head import Scope
from clx.model.storage import save

OUT_OF_SCOPE = "Can you tell me what the weather will be like tomorrow?"
IN_SCOPE = "I was charged twice on my invoice, please refund the payment."


def quote_in_reply(message, quoted):
    return f"{message}\n\nOn Mon, 4 Jan 2027, Support <support@example.com> wrote:\n> {quoted}"


def save_with_fixed_scope(model, directory):
    """Save `model` with an English scope that rejects texts with the word "tomorrow", and none in other languages."""
    featuriser = model.heads["en"].featuriser
    weights = np.zeros(featuriser.size, np.float32)
    weights[featuriser.matrix(["tomorrow"]).indices] = -50
    weights[featuriser.matrix([IN_SCOPE]).indices] = 0
    scopes = {"en": Scope(weights, bias=10.0, threshold=0.1)}
    heads = {code: replace(head, scope=scopes.get(code)) for code, head in model.heads.items()}
    save(replace(model, heads=heads), directory)
    return directory
