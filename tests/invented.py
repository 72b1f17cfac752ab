"""Invented languages whose truth is known, and a tiny encoder that knows all of them but Armenian."""

import numpy as np

from clx.data.corpus import Documents

CLASSES = 4
ALPHABETS = {
    "en": "abcdefghijklmnopqrstuvwxyz",
    "ru": "абвгдежзиклмнопрстуфхцчшэю",
    "el": "αβγδεζηθικλμνξοπρστυφχψω",
    "ka": "აბგდევზთიკლმნოპჟრსტუფქღყშ",
    "hy": "աբգդեզէըթժիլխծկհձղճմյնշոչ",
}
WORDS = {
    code: np.array(["".join(word) for word in np.random.default_rng(seed).choice(list(letters), (1000, 7))])
    for seed, (code, letters) in enumerate(ALPHABETS.items())
}
_WIDTH = 32


def numbers(rng, labels, length, unpaired=0.0, telling=0.1):
    """Words 0 to 399 mean nothing. Each class has 100 that the pairs have, and 50 that only target documents do."""
    kinds, shape = rng.random((len(labels), length)), (len(labels), length)
    topical = 400 + 100 * labels[:, None] + rng.integers(100, size=shape)
    local = 800 + 50 * labels[:, None] + rng.integers(50, size=shape)
    return np.where(kinds < telling, topical, np.where(kinds > 1 - unpaired, local, rng.integers(800, size=shape)))


def spelt(rows, language):
    return [" ".join(WORDS[language][row]) for row in rows]


def documents(count, seed, shares=None, language="ru", length=50, **options):
    rng = np.random.default_rng(seed)
    labels = rng.choice(CLASSES, count, p=shares)
    return Documents(spelt(numbers(rng, labels, length, **{"unpaired": 0.2} | options), language), labels)


def save_encoder(folder, seed=0):
    """A one-layer BERT. A word's vector is near its translations', and words 400 to 799 lean towards their class."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    rng, known = np.random.default_rng(seed), [code for code in WORDS if code != "hy"]
    meanings = rng.normal(size=(1000, _WIDTH))
    meanings[400:800] += 0.7 * np.repeat(rng.normal(size=(CLASSES, _WIDTH)), 100, axis=0)
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = [*special, *(word for code in known for word in WORDS[code].tolist())]
    vectors = [
        rng.normal(size=(len(special), _WIDTH)),
        *(meanings + 0.4 * rng.normal(size=meanings.shape) for _ in known),
    ]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": _WIDTH}
        network = BertModel(BertConfig(vocab_size=len(tokens), hidden_size=_WIDTH, **sizes))
    network.embeddings.word_embeddings.weight.data = torch.tensor(np.concatenate(vectors), dtype=torch.float32)
    plain = folder.with_name(f"{folder.name}-bert")
    network.save_pretrained(plain)
    BertTokenizer({token: number for number, token in enumerate(tokens)}, do_lower_case=False).save_pretrained(plain)
    SentenceTransformer(str(plain), device="cpu").save(str(folder), create_model_card=False)
    return folder
