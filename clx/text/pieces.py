"""`features=sentencepiece`: the pieces of one unigram model, learned on all the languages of a vocabulary."""

import io
import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clx.errors import ClxError
from clx.ranges import Count, Several
from clx.text.featuriser import Features, WrappedFeaturiser
from clx.text.folding import folding_table, visible
from clx.text.passages import widespread
from clx.text.phi import FeatureSettings, Part
from clx.text.rewriting import Rewriter
from clx.text.texts import Texts
from clx.text.vocabulary import SparseRows
from clx.text.word_spans import census

_LONGEST_TOKEN = 1000  # characters. Training would silently drop a longer run.
_LONGEST_PIECE = 16  # characters, as in training
_MOST_CHARACTERS = 20_000_000  # Pieces are counted in a sample of this size.
_REACH = 6  # pieces to each side of one, which are about three words
_NORMALISATION = "nmt_nfkc_cf"


@dataclass(frozen=True, eq=False)
class Segmenting:
    """Rewrites texts as piece numbers, dropping unseen characters and pieces without a letter or digit."""

    model: NDArray[np.uint8]

    def __call__(self, texts: Sequence[str]) -> Texts:
        return self._rewriter(texts)

    @cached_property
    def _rewriter(self) -> Rewriter:
        processor = processor_for(self.model)
        names = [
            f"{number} " if _is_wordlike(processor.id_to_piece(number)) and not processor.is_unknown(number) else ""
            for number in range(len(processor))
        ]

        def cut(lines: str) -> str:  # No piece spans a space.
            encoded = processor.encode(visible(lines).split("\n")[:-1], num_threads=1)
            return "".join(["".join(map(names.__getitem__, pieces)) + "\n" for pieces in encoded])

        return Rewriter(cut)

    def __reduce__(self) -> tuple[Any, ...]:
        return Segmenting, (self.model,)


@dataclass(frozen=True, eq=False)
class Segmented(WrappedFeaturiser):
    segmenting: Segmenting

    def rows(self, chunk: Sequence[str]) -> SparseRows:
        return self.plain.rows(self.segmenting(chunk))


@dataclass(frozen=True)
class Pieces(FeatureSettings):
    """The `features=sentencepiece` settings."""

    pieces: Several
    """The most pieces to learn. A small corpus gives fewer."""
    min_texts: Count

    def learn(self, parts: Sequence[Part], threads: int = 1) -> Segmented:
        texts = [text for _, part in parts for text in part]
        segmenting = Segmenting(_without_private_pieces(self._train(texts), Texts.of(texts)))
        return Segmented(Features(0, self.min_texts).fit(segmenting(texts), threads), segmenting)

    def _train(self, texts: Sequence[str]) -> NDArray[np.uint8]:
        from sentencepiece import SentencePieceTrainer

        counts = Counter(chain.from_iterable(visible(text).split() for text in texts))
        lines = (
            f"{token[start : start + _LONGEST_TOKEN]}\t{count}"
            for token, count in sorted(counts.items())
            for start in range(0, len(token), _LONGEST_TOKEN)
        )
        model = io.BytesIO()
        try:
            SentencePieceTrainer.train(
                sentence_iterator=lines,
                input_format="tsv",
                model_writer=model,
                vocab_size=self.pieces,
                hard_vocab_limit=False,
                character_coverage=1.0,
                normalization_rule_name=_NORMALISATION,
                bos_id=-1,
                eos_id=-1,
                num_threads=1,  # The result depends on this number.
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            reason = str(error).rpartition("] ")[2].partition(" Increase")[0]
            raise ClxError(
                f"SentencePiece cannot learn features.pieces={self.pieces} from this text. {reason}"
            ) from None
        return np.frombuffer(_pieces_alone(model.getvalue()).SerializeToString(), np.uint8)


def _without_private_pieces(model: NDArray[np.uint8], texts: Texts) -> NDArray[np.uint8]:
    """Keep only single characters and widespread pieces, as a piece is stored as written and can be a whole name."""
    used = census(Segmenting(model)(texts[:: int(texts.sizes.sum()) // _MOST_CHARACTERS + 1]), folding_table())
    public = {0, *map(int, used.spell(np.flatnonzero(widespread(used, reach=_REACH))))}
    proto = _pieces_alone(model.tobytes())
    kept = [entry for number, entry in enumerate(proto.pieces) if number in public or len(entry.piece.lstrip("▁")) < 2]
    return np.frombuffer(type(proto)(pieces=kept).SerializeToString(), np.uint8)


def processor_for(model: NDArray[np.uint8]) -> Any:
    """SentencePiece does not check the indices in a normalisation table, so a stored table is never used."""
    from google.protobuf.message import DecodeError
    from sentencepiece import SentencePieceNormalizer, SentencePieceProcessor

    try:
        rebuilt = _pieces_alone(model.tobytes())
        spec = rebuilt.normalizer_spec
        spec.ParseFromString(SentencePieceNormalizer(rule_name=_NORMALISATION).serialized_normalizer_spec())
        # As in training. The normaliser's own defaults for these differ between versions.
        spec.add_dummy_prefix = spec.remove_extra_whitespaces = spec.escape_whitespaces = True
        return SentencePieceProcessor(model_proto=rebuilt.SerializeToString())
    except (DecodeError, RuntimeError, ValueError):
        raise ClxError("The model's SentencePiece data is damaged.") from None


def _pieces_alone(data: bytes) -> Any:
    """Build a unigram model from only the pieces in `data`. The first piece stands for unknown text."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    model, kinds = ModelProto(), ModelProto.SentencePiece
    for entry in ModelProto.FromString(data).pieces:
        if not (isinstance(entry.piece, str) and 0 < len(entry.piece) <= _LONGEST_PIECE and math.isfinite(entry.score)):
            raise ValueError("not a piece")
        model.pieces.add(piece=entry.piece, score=entry.score, type=kinds.NORMAL if model.pieces else kinds.UNKNOWN)
    return model


def _is_wordlike(piece: str) -> bool:
    return any(unicodedata.category(character)[0] in "LMN" for character in piece)
