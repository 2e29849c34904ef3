"""How regularly the vocal folds vibrate, measured so that the microphone matters little.

Everything is taken below 4 kHz, which a telephone has too, and mostly from the spectrum's ripple:
what is left once its envelope, which holds the words and the device's colour, is taken out.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import torch
from torch.nn import functional

from ..audio.loading import SAMPLING_RATE

MEASURES_PER_BAND, OTHER_MEASURES = 2, 8


@dataclass(frozen=True)
class Periodicity:
    """A window's cepstral peak, band-wise harmonicity, and unsteadiness of pitch and level.

    Each is measured in every frame, and summarised by its quantiles and mean over the loud ones.
    The fields are saved with the model.
    """

    frame: int = 640
    hop: int = 160
    fft_size: int = 1024
    band_edges_hz: tuple[float, ...] = (60, 600, 1200, 2200, 3600)
    pitch_range_hz: tuple[float, ...] = (65, 500)
    pitch_steps: int = 384
    envelope_hz: float = 170  # the width of the smoothing that gives the envelope
    loud_range_db: float = 18
    quantiles: tuple[float, ...] = (0.1, 0.25, 0.5, 0.75, 0.9)

    @property
    def size(self) -> int:
        measures = MEASURES_PER_BAND * (len(self.band_edges_hz) - 1) + OTHER_MEASURES
        return measures * (len(self.quantiles) + 1)

    @torch.no_grad()
    def __call__(self, window: torch.Tensor) -> torch.Tensor:
        with torch.autocast(window.device.type, enabled=False):
            measures, level = self._by_frame(window.float())
            loud = measures[level >= level.quantile(0.95) - self.loud_range_db * math.log(10) / 10]
            quantiles = loud.quantile(loud.new_tensor(self.quantiles), dim=0)
            return torch.cat([quantiles, loud.mean(dim=0, keepdim=True)]).flatten()

    def _by_frame(self, window: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        taper, smoothing, combs, bands, periods, damping = (
            t.to(window.device) for t in self._tables
        )
        window = functional.pad(window, (0, max(0, self.frame + 3 * self.hop - len(window))))
        spectra = torch.fft.rfft(window.unfold(0, self.frame, self.hop) * taper, self.fft_size)
        spectra = spectra[:, : len(smoothing)]
        power = spectra.real.square() + spectra.imag.square()
        log_power = (power + 1e-7 * power.max() + 1e-20).log()
        inside = bands.sum(dim=1)
        power, ripple = power * inside, (log_power - log_power @ smoothing) * inside
        level = power.sum(dim=1).clamp(min=1e-9).log()
        cepstral_peak = (ripple @ combs.T).amax(dim=1) / inside.sum()

        # Each band has one vote on the pitch, and the lowest, the last to turn noisy, two.
        whitened = (ripple / 2).exp()
        whitened = whitened * ((whitened @ bands).reciprocal() @ bands.T)
        best = ((whitened * (1 + bands[:, 0])) @ combs.T).argmax(dim=1)
        comb, pitch = combs[best], periods[best].log()
        correlation = (power * comb).sum(dim=1) / level.exp() / damping[best]
        likeness = (ripple[1:] * ripple[:-1]).sum(dim=1) / (ripple[1:].square().sum(dim=1) + 1e-4)
        measures = [
            cepstral_peak,
            cepstral_peak.clamp(min=0.02).log(),
            (1.01 - correlation.clamp(max=1)).log(),
            (_change(pitch, 1).clamp(max=0.2) + 0.005).log(),
            (_change(pitch, 2).clamp(max=0.2) + 0.005).log(),
            (_change(level, 2) + 0.005).log(),
            _change(cepstral_peak, 1),
            functional.pad(likeness, (0, 1)),
        ]
        by_band = [(whitened * comb) @ bands, (ripple * comb) @ bands / bands.sum(dim=0)]
        return torch.cat([torch.stack(measures, dim=1), *by_band], dim=1), level

    @cached_property
    def _tables(self) -> tuple[torch.Tensor, ...]:
        """Made at the first call: a model is built on the meta device."""
        with torch.inference_mode(False):
            hertz = torch.arange(self.fft_size // 4) * SAMPLING_RATE / self.fft_size
            smoothing = (-0.5 * ((hertz[:, None] - hertz) / self.envelope_hz).square()).exp()
            smoothing *= smoothing > 1e-9  # subnormal numbers are slow
            lowest, highest = map(math.log10, self.pitch_range_hz)
            periods = 1 / torch.logspace(highest, lowest, self.pitch_steps)
            combs = (2 * math.pi * periods[:, None] * hertz).cos()
            edges = pairwise(self.band_edges_hz)
            bands = torch.stack([(hertz >= low) & (hertz < high) for low, high in edges], dim=1)
            taper = torch.hann_window(self.frame)
            overlap = torch.fft.irfft(torch.fft.rfft(taper, 2 * self.frame).abs().square())
            damping = overlap[(periods * SAMPLING_RATE).long()] / overlap[0]
            return taper, smoothing / smoothing.sum(dim=0), combs, bands.float(), periods, damping


def _change(values: torch.Tensor, order: int) -> torch.Tensor:
    return functional.pad(values.diff(n=order).abs(), (order - 1, 1))
