"""Random numbers that depend on a recording and the seed, and on nothing else."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from voice_disorder.storage import digest

_GLOBAL_STATE = threading.Lock()


def generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*parts), 16))


@contextmanager
def global_state_from(rng: np.random.Generator) -> Iterator[None]:
    """Seed the global generators for a library that knows no others, then put the caller's back."""
    with _GLOBAL_STATE:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        seed = int(rng.integers(2**32))
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
