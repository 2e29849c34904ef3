import numpy as np
import pytest
import torch
from scipy.signal import lfilter

from voice_disorder.audio.examples import synthetic_vowel
from voice_disorder.model.periodicity import Periodicity


def measured(samples):
    return Periodicity()(torch.tensor(samples / samples.std() / 10, dtype=torch.float32))


def test_hoarseness_moves_it_and_a_microphone_hardly_does():
    clear = synthetic_vowel()
    coloured = measured(lfilter([1, -0.8], 1, clear))
    hoarse = measured(synthetic_vowel(hoarseness=0.6))
    assert (hoarse - measured(clear)).norm() > 4 * (coloured - measured(clear)).norm()


@pytest.mark.parametrize("samples", [np.zeros(8000), np.eye(1, 8000)[0], np.ones(100)])
def test_it_is_finite_for_any_window(samples):
    values = Periodicity()(torch.tensor(samples, dtype=torch.float32))
    assert values.shape == (Periodicity().size,) and values.isfinite().all()
