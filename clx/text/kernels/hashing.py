"""The hash table from keys to the numbers of features. Number 0 stands for every unknown feature."""

from typing import Any

from numpy import uint64 as u64

from clx.compiled import Array, inlined, kernel, merged
from clx.text.kernels.intrinsics import fetch_ahead, lowest_bit
from clx.text.kernels.words import MULTIPLIER, ONE


@inlined
def home_of(key: Any, size: int) -> Any:
    """The first place to try in a table of this size, which is a power of two above 1."""
    return key * MULTIPLIER >> u64(64) - lowest_bit(u64(size))


@inlined
def slot_of(key: Any, slots: Array, keys: Array) -> Any:
    """The slot that holds `key`'s number, or the empty one where it belongs."""
    slot, mask = home_of(key, len(slots)), u64(len(slots) - 1)
    # One test that nearly always fails, where "empty or equal" would be two that cannot be predicted.
    while min(u64(slots[slot]), keys[slots[slot]] ^ key) != 0:
        slot = (slot + ONE) & mask
    return slot


@merged
def look_up(wanted: Array, slots: Array, keys: Array, numbers: Array, waiting: Array) -> None:
    """Write each wanted key's number. Those that meet another key wait for the next round, so no branch is in doubt."""
    count, step, mask = u64(0), u64(0), u64(len(slots) - 1)
    for at in range(u64(len(wanted))):
        numbers[at] = home = home_of(wanted[at], len(slots))
        fetch_ahead(slots, home)
    for at in range(u64(len(wanted))):
        numbers[at] = number = slots[numbers[at]]
        fetch_ahead(keys, u64(number))
    for at in range(u64(len(wanted))):
        number, waiting[count] = numbers[at], at
        count += u64((number != 0) & (keys[number] != wanted[at]))
    while count:
        earlier, count, step = count, u64(0), step + ONE
        for place in range(earlier):
            at = waiting[count] = waiting[place]
            key = wanted[at]
            number = numbers[at] = slots[home_of(key, len(slots)) + step & mask]
            count += u64((number != 0) & (keys[number] != key))


@kernel
def index(keys: Array, slots: Array) -> None:
    """Fill the empty hash table `slots`, whose length is a power of two above `len(keys)`."""
    for number in range(1, len(keys)):
        slots[slot_of(keys[number], slots, keys)] = number


@kernel
def add_counts(new_keys: Array, new_counts: Array, slots: Array, keys: Array, counts: Array, known: int) -> int:
    """Add each count to that of its key, which joins `keys[1 : known + 1]` if it is new. Returns how many are there."""
    for at in range(len(new_keys)):
        slot = slot_of(new_keys[at], slots, keys)
        if slots[slot] == 0:
            known += 1
            keys[known], slots[slot] = new_keys[at], known
        counts[slots[slot]] += new_counts[at]
    return known


@inlined
def learn(wanted: Array, slots: Array, keys: Array, known: Any) -> Any:
    for key in wanted:
        slot = slot_of(key, slots, keys)
        if slots[slot] == 0 and known + ONE < len(keys):
            known += ONE
            keys[known], slots[slot] = key, known
    return known
