"""Windows of any length go through a backbone in batches, and their features back to sessions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

CPU_BATCH_SAMPLES, GPU_BATCH_SAMPLES = 16_000 * 16, 16_000 * 240
MAX_PADDING = 0.1


class WindowFeatures(NamedTuple):
    """One recording type's windows: their features, their sessions' numbers and their lengths."""

    values: torch.Tensor
    sessions: torch.Tensor
    lengths: torch.Tensor

    def session_means(self, rows: torch.Tensor, sessions: int) -> torch.Tensor:
        """A row per window to a row per session, by length; NaN for a session without windows."""
        index, lengths = self.sessions.to(rows.device), self.lengths.to(rows)[:, None]
        totals = rows.new_zeros(sessions, rows.shape[1]).index_add(0, index, rows * lengths)
        heard = rows.new_zeros(sessions, 1).index_add(0, index, lengths)
        return (totals / heard.clamp(min=1e-9)).masked_fill(heard == 0, torch.nan)


def batches(windows: Sequence[torch.Tensor], device: torch.device) -> Iterator[list[int]]:
    """Indices of windows of like length that fit the device's batch when padded; one at least."""
    max_samples = CPU_BATCH_SAMPLES if device.type == "cpu" else GPU_BATCH_SAMPLES
    batch: list[int] = []
    for index in sorted(range(len(windows)), key=lambda index: len(windows[index])):
        padded = (len(batch) + 1) * len(windows[index])
        padding = padded - sum(len(windows[other]) for other in [*batch, index])
        if batch and (padded > max_samples or padding > MAX_PADDING * max_samples):
            yield batch
            batch = []
        batch.append(index)
    yield batch
