"""The kernels of hash functions."""

from __future__ import annotations

import numpy as np

from shapeinfer.graph import Array


def murmur_hash(x: Array, seed: int) -> Array:
    """MurmurHash3's 32 bits, of each string's UTF-8 or each number's bytes."""
    keys = (e.encode() if isinstance(e, str) else e.tobytes() for e in x.flat)
    return np.array([_murmur(key, seed) for key in keys], np.uint32).reshape(x.shape)


def _murmur(key: bytes, seed: int) -> int:
    mask = 2**32 - 1

    def turned(word: int, bits: int) -> int:
        return ((word & mask) << bits | (word & mask) >> (32 - bits)) & mask

    state = seed & mask
    for start in range(0, len(key), 4):
        word = int.from_bytes(key[start : start + 4], "little")
        state ^= turned(word * 0xCC9E2D51, 15) * 0x1B873593 & mask
        if start + 4 <= len(key):
            state = (turned(state, 13) * 5 + 0xE6546B64) & mask
    state ^= len(key)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor & mask
    return state
