"""The method of leaning, after plugins/codecs/float-model/README.md."""

import numpy as np

from .cursor import Array, Cursor, modes_seen, require
from .entropy import Bits, read_block, read_tables

# fmt: off
WIDENING = np.array([0, 0, 1, 1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 9, 10, 11,
                     11, 12, 12, 13, 14, 14, 15, 15, 15, 16, 16, 17, 17, 17, 18, 18])
LEANS = np.array([0, 3, 4, 5, 6, 7, 8, 9, 9, 10, 10, 11, 11, 11, 12, 12,
                  12, 13, 13, 13, 14, 14, 14, 14, 15, 15, 15, 15, 15, 15, 15, 15])
# fmt: on


def deal_slots(halves: list[tuple[int, int, int]]) -> dict[int, tuple[int, int, int]]:
    """For each slot: the symbol, its doubled frequency, and the slot's rank."""
    both = {symbol: 2 * frequency for symbol, frequency, _ in halves}
    require(max(both) < 32 and max(both.values()) < 256, "a table of magnitudes")
    left, unfilled, owners = [both.get(s, 0) for s in range(32)], list(range(32)), {}
    while unfilled:
        bucket = next(s for s in unfilled if left[s] <= 32)
        unfilled.remove(bucket)
        places = [(bucket, rank) for rank in range(left[bucket])]
        if missing := 32 - len(places):
            alias = next(s for s in unfilled if left[s] > 32)
            left[alias] -= missing
            places += [(alias, left[alias] + k) for k in range(missing)]
        for place, (symbol, rank) in enumerate(places):
            owners[32 * place + bucket] = symbol, both[symbol], rank
    return owners


def read_leads(cursor: Cursor, scale: Array, mean: Array | None, last_class: int) -> Array:
    """`mean` has each gain doubled, and is None where there is no factor."""
    n = scale.size
    groups = 1 if mean is None else cursor.uint(1)
    owners = [deal_slots(table) for table in read_tables(Bits(cursor), 4 * groups, 512)]
    odds = [255] * 16 if mean is None else cursor.array(16).tolist()
    states = cursor.array(cursor.varint(), "<u4").tolist()
    literals = read_block(cursor, cursor.varint())
    words = iter(cursor.array(cursor.varint(), "<u2").tolist())
    ways = len(states)
    kind = "no means" if mean is None else f"means, G = {groups}"
    modes_seen.update({f"float-model: leaning with {kind}", f"float-model: leaning in {ways} ways"})

    mean = np.zeros(n, np.int64) if mean is None else mean
    k = np.minimum(np.minimum(mean, 255 - mean), last_class)
    scale = (scale + WIDENING[k]) % 256
    group = np.searchsorted([7, 12, 19], k, side="right") if groups == 4 else 0
    tables, leans = (4 * group + (scale >> 1 & 3)).tolist(), LEANS[k].tolist()
    coded = [0] * (n - 2 * ways)
    for t in range(len(coded)):
        i = t // 64 * 64 + t % 16 * 4 + t % 64 // 16
        state = states[t % ways]
        symbol, both, rank = owners[tables[i]][state % 1024]
        flipped = ((both * odds[min(max((symbol + 1) // 2 + leans[i] - 7, 0), 15)] >> 8) + 1) // 2
        if rank < flipped:
            coded[i], state = 128 | symbol, (state >> 10) * flipped + rank
        else:
            coded[i], state = symbol, (state >> 10) * (both - flipped) + rank - flipped
        states[t % ways] = state if state >= 1 << 15 else state << 16 | next(words)
    require(next(words, None) is None and {state >> 16 for state in states} == {1}, "an exact end")
    residual = np.array(coded)
    residual[residual % 128 == 0] |= literals
    carried = np.ravel(np.array(states)[:, None] >> [0, 8] & 255)
    return np.asarray((scale >> 1) + (mean & 128) - 23 + np.concatenate([residual, carried]))
