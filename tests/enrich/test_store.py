import errno
from pathlib import Path

import numpy as np
import pytest

from voice_disorder.enrich.store import Store


def test_a_full_disk_is_named_and_leaves_no_file(cache, monkeypatch):
    write_bytes = Path.write_bytes

    def write_half(path, content):
        write_bytes(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match="full"):
        Store().recording("key", lambda: np.sin(np.arange(1000.0)))
    assert not any(path.is_file() for path in cache.rglob("*"))


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_broken_samples_are_never_stored(value):
    with pytest.raises(ValueError, match="silent or with non-finite"):
        Store().recording("key", lambda: np.full(100, value))
