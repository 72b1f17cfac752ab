"""Finding texts that occur several times with different labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from clx.data.checks.overlap import normalise_text
from clx.data.labelled import Labelled
from clx.io.files import display_name, place


def _find_label_conflicts(documents: Labelled) -> list[list[int]]:
    """Return the indices of the copies of each text whose copies differ in their labels, in order of appearance.

    Copies are equal after `normalise_text`.
    """
    hashes = np.fromiter(map(hash, map(normalise_text, documents.texts)), np.int64)
    _, text_ids, copy_counts = np.unique(hashes, return_inverse=True, return_counts=True)
    duplicate_indices = np.flatnonzero(copy_counts[text_ids] > 1)
    copies = defaultdict(list)
    for index, text_id in zip(duplicate_indices.tolist(), text_ids[duplicate_indices].tolist(), strict=True):
        copies[text_id].append(index)
    labels = documents.labels
    return [indices for indices in copies.values() if len({frozenset(labels[index]) for index in indices}) > 1]


def describe_label_conflicts(documents: Labelled, max_listed: int) -> list[str]:
    """Return a warning that counts the conflicting texts and locates the first `max_listed`, or [] if there is none.

    Each distinct set of labels of a text is shown once, with the first row that has it.
    """
    if not (conflicts := _find_label_conflicts(documents)):
        return []
    rows_per_line = Counter(origin[:2] for origin in documents.origins)
    files = {file for file, _ in rows_per_line}
    common_prefix = f"{display_name(files.pop())}, " if len(files) == 1 else ""

    def describe_conflict(indices: list[int]) -> Iterator[str]:
        first_indices = {frozenset(documents.labels[index]): index for index in reversed(indices)}
        for index in sorted(first_indices.values()):
            file, line, record = documents.origins[index]
            if line is None:
                location = display_name(file)
            elif rows_per_line[file, line] > 1:  # JSON may have many records on one line.
                location = f"{display_name(file)}, record {record}"
            else:
                location = place(file, line)
            labels = ", ".join(map(repr, documents.labels[index])) or "no label"
            yield f"{location.removeprefix(common_prefix)} ({labels})"

    entries = [" vs ".join(describe_conflict(indices)) for indices in conflicts[:max_listed]]
    entries += [f"and {len(conflicts) - max_listed:,} more"] * (len(conflicts) > max_listed)
    row_count = sum(map(len, conflicts))
    return [
        f"warning: texts with conflicting labels: {len(conflicts):,}, in {row_count:,} rows that are all kept. "
        f"Correct or delete the wrong rows: {common_prefix}{'; '.join(entries)}."
    ]
