import numpy as np
import pytest
from scipy.signal import lfilter

from voice_disorder.audio.examples import synthetic_vowel
from voice_disorder.model.periodicity import Periodicity


def measured(samples):
    return Periodicity()(samples / samples.std() / 10)


def test_hoarseness_moves_it_and_a_microphone_hardly_does():
    clear = synthetic_vowel()
    coloured = measured(lfilter([1, -0.8], 1, clear))
    hoarse = measured(synthetic_vowel(hoarseness=0.6))
    assert np.linalg.norm(hoarse - measured(clear)) > 4 * np.linalg.norm(coloured - measured(clear))


@pytest.mark.parametrize("samples", [np.zeros(8000), np.eye(1, 8000)[0], np.ones(100)])
def test_it_is_finite_for_any_window(samples):
    values = Periodicity()(samples)
    assert values.shape == (Periodicity().size,) and np.isfinite(values).all()
