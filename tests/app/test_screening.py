import base64
import io
import struct
import sys

import av
import numpy as np
import pytest
from tiny import save_tiny_model

from voice_disorder import app
from voice_disorder.app import page as screening_module
from voice_disorder.app.page import Screening
from voice_disorder.audio.examples import SAMPLING_RATE, synthetic_vowel

# The figures as saved reports carry them. Clinics keep those files, so this must never be edited.
KEPT_RECORD = """{"name": "", "model": "0123456789ab", "recording_types": ["vowel"],
"values": {"score_pathological": 0.9, "rating_severity": 61.0, "vowel_f0_hz": 123.0,
"vowel_cpps_db": 4.5, "avqi": null},
"rating_noise": {"rating_severity": {"same_setup": 6.0, "any_setup": 12.0}},
"warnings": [], "cautions": {"long_voice": ["avqi"]}, "microphone": "", "same_setup": false}"""


@pytest.fixture(scope="module")
def screening(tiny_model):
    return Screening(tiny_model)


def upload(content, name="a.wav"):
    return {"name": name, "data": base64.b64encode(content).decode()}


def encoded(container="wav", codec="pcm_s16le"):
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, SAMPLING_RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(synthetic_vowel(seconds=0.8)[None], "flt", "mono")
        frame.sample_rate = SAMPLING_RATE
        output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def nsp():
    pcm = (synthetic_vowel(seconds=0.8) * 2**15).astype("<i2")
    header = bytes(20) + struct.pack("<IIhh", SAMPLING_RATE, len(pcm), np.abs(pcm).max(), -1)
    body = b"HEDR" + struct.pack("<I", 32) + header + b"SDA_" + struct.pack("<I", pcm.nbytes)
    return b"FORMDS16" + struct.pack("<I", len(body) + pcm.nbytes) + body + pcm.tobytes()


@pytest.mark.parametrize(
    "make", [lambda: encoded("ipod", "aac"), lambda: encoded("webm", "libopus"), nsp]
)
def test_m4a_webm_and_nsp_need_no_system_ffmpeg(screening, make, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "Vowel expert" in screening.answer({"vowel": upload(make())})["result"]


def test_every_refused_recording_is_named_at_once(screening):
    answer = screening.answer({"sentence": upload(b"", "s.wav"), "vowel": upload(b"text")})
    assert set(answer) == {"refusals"}
    assert answer["refusals"]["sentence"].startswith("s.wav: it is not audio")
    assert answer["refusals"]["vowel"].startswith("a.wav: it is not audio")


def test_the_users_own_stretch_and_pitch_range_are_followed(screening):
    chosen = upload(encoded()) | {"stretches": {"vowel": [0.1, None]}}
    assert "a.wav (0.1–0.8 s)" in screening.answer({"vowel": chosen})["result"]
    chosen["stretches"] = {"vowel": [5, 7]}
    assert "within the file's 0.8 s" in screening.answer({"vowel": chosen})["refusals"]["vowel"]
    assert "pitch range" in screening.answer({"vowel": upload(encoded())}, (300, 100))["failure"]


def test_a_report_that_a_clinic_has_kept_is_still_compared(screening):
    earlier = {"record": KEPT_RECORD, "same_setup": True}
    result = screening.answer({"vowel": upload(encoded())}, earlier=earlier)["result"]
    assert '<td class="value">123</td>' in result and '<td class="value">4.5</td>' in result
    assert "only for the same room and microphone" in result


def test_the_server_too_refuses_a_file_over_the_limit(screening, monkeypatch):
    monkeypatch.setattr(screening_module, "MAX_UPLOAD_MB", 0.01)
    assert "is larger than" in screening.answer({"vowel": upload(encoded())})["refusals"]["vowel"]


def test_a_classifier_says_what_it_assumes_and_its_labels_stay_text(tmp_path):
    labels = ("<i>palsy</i>", "cyst & polyp")
    model = save_tiny_model(tmp_path / "classes", labels=labels, target="diagnosis")
    report = Screening(model).answer({"vowel": upload(encoded())})["report"]
    assert report.count("assumes that there is a disorder") == 1
    assert "&lt;i&gt;palsy" in report and "<i>palsy" not in report
    assert "Model: classes" in report and str(tmp_path) not in report


def test_without_praat_the_page_says_how_to_get_it(screening, monkeypatch):
    monkeypatch.setitem(sys.modules, "parselmouth", None)
    result = screening.answer({"vowel": upload(encoded())})["result"]
    assert "voice-disorder[measures]" in result
    assert "Spectrogram" in result and "Jitter" not in result


def test_without_gradio_the_command_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    with pytest.raises(ValueError, match=r"voice-disorder\[app\]"):
        app.launch()
