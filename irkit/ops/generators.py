"""The streams of random 32-bit words that OpenVINO draws from, and the seed that comparisons share."""

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

_WORD = 2**32 - 1
_TWISTER_WORDS = 624
_repeats = ContextVar("repeats", default=False)


@contextmanager
def one_seed() -> Iterator[None]:
    """Inside this, a layer draws the same numbers in every run of every model, so that runs can be compared."""
    token = _repeats.set(True)
    try:
        yield
    finally:
        _repeats.reset(token)


def draws_repeat() -> bool:
    return _repeats.get()


def free_seed(layer_name: str) -> int:
    """For a layer that states no seed: a new one each time, or its own inside `one_seed`."""
    return zlib.crc32(layer_name.encode()) if draws_repeat() else int.from_bytes(os.urandom(8), "little")


def philox(key: int, stream: int, start: int, count: int) -> np.ndarray:
    """Philox 4x32 with ten rounds (Salmon et al., 2011), as uint64. Each place from `start` on gives four words."""
    places = np.arange(-(-count // 4), dtype=np.uint64) + np.uint64(start % 2**64)
    a, b = places & _WORD, places >> 32
    c, d = np.full_like(a, stream & _WORD), np.full_like(a, stream >> 32)
    for turn in range(10):
        low_key, high_key = (key + turn * 0x9E3779B9) & _WORD, ((key >> 32) + turn * 0xBB67AE85) & _WORD
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (second >> 32) ^ b ^ low_key, second & _WORD, (first >> 32) ^ d ^ high_key, first & _WORD
    return np.stack([a, b, c, d], 1).ravel()[:count]


def twister(seed: int, count: int) -> np.ndarray:
    """The Mersenne twister from one seed, as uint64."""
    return np.random.RandomState(seed & _WORD).randint(0, 2**32, count, np.uint32).astype(np.uint64)


def twister_from_sequence(seeds: Sequence[int], count: int) -> np.ndarray:
    """The Mersenne twister, seeded through the `std::seed_seq` of C++, whose standard gives the constants."""
    size, near, far = _TWISTER_WORDS, 306, 317
    state, additions = [0x8B8B8B8B] * size, [len(seeds), *seeds, *[0] * size]
    for at in range(size):
        mixed = state[at] ^ state[(at + near) % size] ^ state[at - 1]
        mixed = 1664525 * (mixed ^ mixed >> 27)
        state[at] = (mixed + at + additions[at]) & _WORD
        state[(at + near) % size] = (state[(at + near) % size] + mixed) & _WORD
        state[(at + far) % size] = (state[(at + far) % size] + state[at]) & _WORD
    for at in range(size):
        mixed = (state[at] + state[(at + near) % size] + state[at - 1]) & _WORD
        mixed = 1566083941 * (mixed ^ mixed >> 27) & _WORD
        state[at] = (mixed - at) & _WORD
        state[(at + near) % size] ^= mixed
        state[(at + far) % size] ^= state[at]
    generator = np.random.RandomState()
    generator.set_state(("MT19937", np.array(state, np.uint32), size, 0, 0.0))
    return generator.randint(0, 2**32, count, np.uint32)
