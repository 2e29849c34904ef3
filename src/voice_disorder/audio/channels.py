"""Which of a file's tracks and channels hold the voice, and how they are mixed."""

from dataclasses import dataclass

import numpy as np
import soxr

from .decoding import Block
from .frames import SAMPLING_RATE, analyse, decibels
from .messages import Message
from .sound_kinds import MIN_FAMILIAR_ODDS, judge_sound

HELD_SAMPLES = 1 << 23  # of each track, to choose by: a minute and a half of 48 kHz stereo
DEAD_CHANNEL_DB = 20  # under the loudest
CROSSTALK_DB = 35  # a microphone may lie this far under an electroglottogram; a leak lies further
SAME_SOUND_CORRELATION = 0.97
# An electroglottogram has the larynx's pulses, but none of the mouth's resonances.
MAX_DULLNESS_DB = 5


@dataclass
class Choice:
    track: int
    weights: np.ndarray  # per channel
    remark: Message | None = None  # for the user, if something that sounds was left out


def choose_channels(tracks: list[list[Block]]) -> Choice:
    """Average the first track's voice channels, with those in opposite phase flipped."""
    if len(tracks) == len(tracks[0][0][0]) == 1:
        return Choice(0, np.ones(1, np.float32))
    covariances = [_covariance(blocks) for blocks in tracks]
    levels = {
        (track, channel): float(level)
        for track, covariance in enumerate(covariances)
        for channel, level in enumerate(decibels(np.diag(covariance)))
    }
    sounding = [
        key for key, level in levels.items() if level >= max(levels.values()) - CROSSTALK_DB
    ]
    voices = sounding
    if len(sounding) > 1 and not (len(tracks) == 1 and _all_alike(covariances[0], sounding)):
        voices = _microphones({key: _excerpt(tracks[key[0]], key[1]) for key in sounding})
    lowest_db = max(levels[key] for key in voices) - DEAD_CHANNEL_DB
    live = [key for key in voices if levels[key] >= lowest_db]
    track = live[0][0]
    channels = [channel for number, channel in live if number == track]
    weights = np.zeros(len(covariances[track]), np.float32)
    weights[channels] = np.where(covariances[track][channels[0], channels] < 0, -1, 1) / len(
        channels
    )

    if any(key[0] != track or key not in voices for key in sounding if levels[key] >= lowest_db):
        if len(tracks) > 1:
            remark = Message("channel_chosen.track", number=track + 1)
        else:
            remark = Message("channel_chosen", number=" + ".join(str(n + 1) for n in channels))
        return Choice(track, weights, remark)
    return Choice(track, weights)


def _covariance(blocks: list[Block]) -> np.ndarray:
    centred = (block - block.mean(axis=1, keepdims=True) for block, _ in blocks)
    total = np.array([block @ block.T for block in centred], np.float64).sum(axis=0)
    return total / sum(block.shape[1] for block, _ in blocks)


def _all_alike(covariance: np.ndarray, keys: list[tuple[int, int]]) -> bool:
    channels = [channel for _, channel in keys]
    power = np.diag(covariance)[channels]
    shared = covariance[channels[0], channels] ** 2
    return bool((shared >= SAME_SOUND_CORRELATION**2 * power[0] * power).all())


def _excerpt(blocks: list[Block], channel: int) -> np.ndarray:
    """A channel's loudest blocks, in order."""
    loudest = np.argsort([-block[channel].var() for block, _ in blocks])[:8]
    samples = np.concatenate([blocks[index][0][channel] for index in sorted(loudest)])
    return soxr.resample(samples, blocks[0][1], SAMPLING_RATE, "LQ")


def _microphones(signals: dict[tuple[int, int], np.ndarray]) -> list[tuple[int, int]]:
    """The signals that are a voice as heard through the air; all of them, if none is."""
    sounds = {key: judge_sound(samples) for key, samples in signals.items()}
    voices = [key for key, sound in sounds.items() if sound.voice_odds >= MIN_FAMILIAR_ODDS]
    voices = voices or [key for key, sound in sounds.items() if sound.may_be_voice]
    resonance = {key: _resonance_db(signals[key]) for key in voices}
    highest_db = max(resonance.values(), default=0)
    return [key for key in resonance if resonance[key] > highest_db - MAX_DULLNESS_DB] or [*signals]


def _resonance_db(samples: np.ndarray) -> float:
    """The share of the power that lies between 500 and 3,500 Hz."""
    frames = analyse(samples)
    loud = frames[frames.loud]
    return float(decibels(loud.bands[:, 1::2].sum() / loud.power.sum()))
