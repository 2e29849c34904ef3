"""The page in headless Chromium."""

import base64
import io
import re
import shutil
import tempfile
from dataclasses import replace
from itertools import product
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate
from signals import write_voice

from voice_disorder.app import launch
from voice_disorder.app.guard import MAX_UPLOAD_MB
from voice_disorder.app.page import running_page
from voice_disorder.audio.errors import warning
from voice_disorder.audio.examples import synthetic_vowel
from voice_disorder.audio.prompts import SENTENCE_PROMPTS
from voice_disorder.audio.sessions import as_session
from voice_disorder.measures.cautions import CAUSES
from voice_disorder.screening.loading import load_pipeline
from voice_disorder.screening.report import DETAILS, report_html, result_html
from voice_disorder.screening.session import screen_session
from voice_disorder.screening.translation import LANGUAGES, Translator
from voice_disorder.screening.visits import visit_of
from voice_disorder.screening.wording import CAVEAT, format_score

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
MICROPHONE_HZ = 140


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """Where the server would put anything temporary."""
    folder = tmp_path_factory.mktemp("server-scratch")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOICE_DISORDER_CACHE", str(folder))
        patch.setattr(tempfile, "tempdir", str(folder))
        patch.chdir(folder)
        yield folder


@pytest.fixture(scope="module")
def url(tiny_model, scratch):
    with running_page(tiny_model, "127.0.0.1", 0) as url:
        yield url


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    return {kind: write_voice(folder / f"{kind}.wav", kind) for kind in ("sentence", "vowel")}


@pytest.fixture(scope="module")
def tab(url, tmp_path_factory):
    if CHROMIUM is None:
        pytest.skip("Chromium is not on the PATH")
    time = np.arange(5 * 48_000) / 48_000
    phase = 2 * np.pi * MICROPHONE_HZ * time + 0.4 * np.sin(2 * np.pi * 5 * time)
    voice = sum(np.sin(k * phase) * np.exp(-abs(k - 5) / 3) for k in range(1, 25))
    microphone = tmp_path_factory.mktemp("microphone") / "voice.wav"
    breath = np.random.default_rng(0).normal(0, 0.002, len(time))
    soundfile.write(microphone, 0.05 * voice + breath, 48_000)
    switches = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    switches.append(f"--use-file-for-fake-audio-capture={microphone}")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=switches)
        tab = browser.new_page(locale="it-IT")
        tab.set_default_timeout(120_000)
        tab.requests, tab.errors = [], []
        tab.on("request", lambda request: tab.requests.append(request.url))
        tab.on("pageerror", lambda error: tab.errors.append(str(error)))
        tab.on("console", lambda line: line.type == "error" and tab.errors.append(line.text))
        tab.goto(url)
        tab.wait_for_selector("[data-ready]")
        tab.first_prompt = tab.inner_text("[data-kind=sentence] .prompt")
        yield tab
        browser.close()


@pytest.fixture
def page(tab, url, scratch):
    """After every test: nothing came from another host, and nothing was left behind."""
    tab.select_option("select", "en")
    yield tab
    fetched = [each for each in tab.requests if not each.startswith(("data:", "blob:"))]
    assert {urlsplit(each).netloc for each in fetched} == {urlsplit(url).netloc}
    assert tab.errors == []
    assert [path for path in scratch.rglob("*") if path.is_file()] == []
    assert tab.evaluate("localStorage.length + sessionStorage.length") == 0
    tab.evaluate("document.querySelector('.reset').click()")
    assert tab.inner_text(".outcome") == ""


def choose(page, kind, file):
    page.set_input_files(f"[data-kind={kind}] input[type=file]", file)


def add_earlier(page, file):
    page.set_input_files(".past input[type=file]", file)
    page.locator(".past .status", has_text=file.name).wait_for()


def analyse(page):
    page.get_by_role("button", name="Analyse").click()
    page.wait_for_selector(".analyse:enabled")


def test_the_sentence_follows_the_browsers_language_and_then_the_choice(page):
    assert page.first_prompt == SENTENCE_PROMPTS["it"]
    for language, sentence in SENTENCE_PROMPTS.items():
        page.select_option("select", language)
        assert page.inner_text("[data-kind=sentence] .prompt") == sentence


def test_uploads_give_the_pipelines_answer_and_a_one_page_report(page, voices, tiny_model):
    for kind, file in voices.items():
        choose(page, kind, file)
    analyse(page)
    answer = load_pipeline(tiny_model)(voices, measures=True)
    assert page.inner_text(".score strong") == format_score(answer["scores"]["pathological"])
    assert page.locator(".experts .value").all_inner_texts() == [
        format_score(scores["pathological"]) for scores in answer["experts"].values()
    ]
    assert page.inner_text(".caveat") == CAVEAT
    avqi = page.inner_text("[data-measure=avqi] td")
    assert avqi == f"{answer['measures']['avqi']:.2f}*"
    assert page.locator("path.pitch").count() == page.locator("rect.judged").count() == 2
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.get_by_text("Add the patient's details").click()
    page.get_by_label("Patient", exact=True).fill("<u>Müller</u>")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download report").click()
    assert re.fullmatch(r"voice-report-u-M.+ller-u-[\d-]+\.html", download.value.suggested_filename)
    printed, requests = page.context.browser.new_page(), []
    printed.on("request", lambda request: requests.append(request.url))
    printed.set_content(download.value.path().read_text(encoding="utf-8"))
    assert printed.inner_text(".details").strip() == "Patient: <u>Müller</u>"
    shown = page.text_content(".result").replace("Listen", "")
    assert printed.text_content(".result").split() == shown.split()
    assert "data:audio" not in printed.content()
    assert printed.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 2
    assert [url for url in requests if not url.startswith("data:")] == []
    assert len(re.findall(rb"/Type /Page\b", printed.pdf(format="A4"))) == 1
    printed.close()

    choose(page, "vowel", voices["sentence"])
    assert page.inner_text(".outcome") == "" and not page.is_visible(".download")


def test_the_fullest_report_prints_on_one_page_in_every_language(tab, voices, tiny_model, tmp_path):
    names = {kind: f"{'Müller-Lüdenscheidt_2026-03-01_' * 4}{kind}.wav" for kind in voices}
    files = {kind: shutil.copy(file, tmp_path / names[kind]) for kind, file in voices.items()}
    result = screen_session(load_pipeline(tiny_model), as_session(files), measures=True)
    scales = ("severity", "roughness", "breathiness", "strain")
    scale = {"column": "capev_severity", "minimum": 0, "maximum": 100}
    result.rules = replace(result.rules, ratings=dict.fromkeys(scales, scale))
    result.training = {"prevalence": 0.5, "corpora": ["a corpus"] * 8}
    result.answer["ratings"] = {key: {"value": 42, "low": 23, "high": 61} for key in scales}
    result.answer["warnings"] = [warning("narrow_band", names["vowel"])] * 4
    cautions = [{"code": key, "message": CAUSES[key], "measures": ["avqi"]} for key in CAUSES]
    result.answer["measures"]["cautions"] = cautions[:6]
    printed = tab.context.browser.new_page()
    earlier = visit_of(result.answer, result.rules, "Earlier")
    for language, visit in product(LANGUAGES, [None, earlier]):
        say = Translator(language)
        printed.set_content(report_html(result, result_html(result, say, visit), say))
        for title, length in DETAILS.items():
            fill = "(line, text) => { line.hidden = false; line.lastChild.textContent = text }"
            printed.locator(f"[data-detail={title}]").evaluate(fill, "word " * (length // 5))
        pdf = printed.pdf(format="A4", path=tmp_path / f"{language}-{bool(visit)}.pdf")
        assert len(re.findall(rb"/Type /Page\b", pdf)) == 1, (language, bool(visit))
    printed.close()


def test_the_form_and_the_result_are_wholly_translated(page, voices):
    def words():
        return set(re.findall(r"\b[A-Za-z]{4,}\b", page.text_content(".screening")))

    for kind, file in voices.items():
        choose(page, kind, file)
    add_earlier(page, voices["vowel"])
    analyse(page)
    english = words()
    page.select_option("select", "de")
    page.get_by_text("Akustische Maße").wait_for()
    assert page.inner_text("button.primary") == "Nächste Person"
    assert (page.title(), page.get_attribute("html", "lang")) == ("Stimmscreening", "de")
    assert page.get_by_label("Vokal bis").count() == 2
    kept = " ".join([*LANGUAGES.values(), "sentence vowel aaah"])
    kept += " AVQI CPPS PVQD Jitter Shimmer shimmer Analyse Patient"
    assert (english & words()) - set(re.findall(r"\w+", kept)) == set()


def test_the_worst_stretch_can_be_heard(page, tmp_path):
    voice = synthetic_vowel(seconds=3)
    voice[28_000:40_000] += np.random.default_rng(0).normal(0, 0.4 * voice.std(), 12_000)
    soundfile.write(tmp_path / "a.wav", voice, 16_000)
    choose(page, "vowel", tmp_path / "a.wav")
    analyse(page)
    start, end = map(float, re.findall(r"\d\.\d", page.inner_text("[data-worst]")))
    assert start <= 1.8 and end >= 2.5 and page.locator("rect.worst").count() == 1
    page.get_by_role("button", name="Listen").click()
    page.wait_for_function("() => document.querySelector('[data-worst] audio').played.length")
    url = page.get_attribute("[data-worst] audio", "src")
    heard, _ = soundfile.read(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    assert len(heard) == 16_000
    assert correlate(voice, heard, "valid").argmax() / 16_000 == pytest.approx(start, abs=0.06)


def test_an_earlier_visits_report_gives_the_comparison_that_its_recordings_do(page, tmp_path):
    pre = write_voice(tmp_path / "pre.wav", "vowel", hoarseness=1, seconds=1.2)
    choose(page, "vowel", pre)
    analyse(page)
    page.get_by_text("Add the patient's details").click()
    page.get_by_label("Patient", exact=True).fill("Ann Example")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download report").click()
    download.value.save_as(tmp_path / "pre.html")
    page.get_by_role("button", name="Next patient").click()

    post = write_voice(tmp_path / "post.wav", "vowel", seconds=1.2)
    choose(page, "vowel", post)
    shown = []
    page.route("**/result", lambda route: route.continue_())  # or no body is reported
    for file in (pre, tmp_path / "pre.html"):
        add_earlier(page, file)
        with page.expect_request("**/result") as request:
            analyse(page)
        shown.append(page.inner_text(".comparison"))
    page.unroute_all()
    assert shown[0] == shown[1] and shown[0].startswith("Earlier → Now: Better")
    assert page.inner_text(".past .status").startswith("Ann Example · ")
    sent = request.value.post_data_buffer
    assert b"cpps_db" in sent and b"Ann Example" not in sent

    choose(page, "vowel", post)  # perhaps another patient's
    assert page.is_disabled(".analyse") and page.is_visible(".past .keep")


def test_an_earlier_visit_that_cannot_be_read_is_refused_by_name(page, voices, tmp_path):
    choose(page, "vowel", voices["vowel"])
    for name, advice in (("letter.html", "no figures"), ("notes.wav", "not audio")):
        (tmp_path / name).write_text("<p>Dear colleague</p>")
        page.set_input_files(".past input[type=file]", tmp_path / name)
        if name.endswith(".wav"):
            analyse(page)
        page.get_by_role("alert").filter(has_text=re.compile(f"^{name}: .*{advice}")).wait_for()
        assert page.inner_text(".outcome") == ""


def test_a_refusal_says_why_and_can_be_mended(page, voices, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(16_000), 16_000)
    choose(page, "sentence", voices["sentence"])
    choose(page, "vowel", tmp_path / "quiet.wav")
    analyse(page)
    [alert] = page.get_by_role("alert").all_inner_texts()
    assert alert.startswith("quiet.wav: it is silent.") and "record again" in alert
    assert page.inner_text(".outcome") == ""
    choose(page, "vowel", voices["vowel"])
    analyse(page)
    assert page.get_by_role("alert").count() == 0
    assert page.locator(".experts tr").count() == 2


def test_file_names_stay_text(page, voices):
    name = '<u>Müller & "${1+1}" {{x}}.wav'
    for content, shown_in in [
        (b"text", ".refusal:visible"),
        (voices["vowel"].read_bytes(), ".name"),
    ]:
        choose(page, "vowel", {"name": name, "mimeType": "audio/wav", "buffer": content})
        analyse(page)
        assert page.inner_text(shown_in).startswith(name)
        assert page.locator(".screening u").count() == 0


def test_a_file_over_the_limit_is_refused_and_the_good_one_stays(page, voices, tmp_path):
    choose(page, "vowel", voices["vowel"])
    with (tmp_path / "large.wav").open("wb") as file:
        file.truncate(MAX_UPLOAD_MB * 10**6 + 1)
    choose(page, "vowel", tmp_path / "large.wav")
    assert f"larger than {MAX_UPLOAD_MB} MB" in page.get_by_role("alert").inner_text()
    page.get_by_role("button", name="Dismiss").click()
    assert page.get_by_role("alert").count() == 0
    assert page.inner_text("[data-kind=vowel] .status") == "vowel.wav"
    assert page.get_by_role("button", name="Remove").bounding_box()["height"] >= 44


def test_a_finished_results_take_is_not_scored_with_a_new_one_unasked(page, voices):
    for kind, file in voices.items():
        choose(page, kind, file)
    analyse(page)
    assert page.inner_text("button.primary") == "Next patient"
    choose(page, "sentence", voices["sentence"])
    assert page.is_disabled(".analyse")
    assert "belongs to the last result" in page.inner_text("[data-kind=vowel] .earlier")
    page.get_by_role("button", name="Same patient").click()
    assert page.is_enabled(".analyse")


def test_a_hung_server_neither_locks_the_page_nor_costs_a_take(page, voices):
    choose(page, "vowel", voices["vowel"])
    page.route("**/result", lambda route: None)
    page.get_by_role("button", name="Analyse").click()
    page.get_by_text(re.compile(r"Analysing… \d+ s")).wait_for()
    page.get_by_role("button", name="Cancel").click()
    assert page.is_enabled(".analyse") and page.inner_text(".outcome") == ""
    page.unroute_all(behavior="ignoreErrors")
    leaving = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert page.evaluate(leaving)
    page.get_by_role("button", name="Remove").click()
    assert not page.evaluate(leaving)


def test_a_refused_request_says_why_and_costs_no_take(page, voices, monkeypatch):
    monkeypatch.setattr("voice_disorder.app.page.MAX_WAIT_S", -1)
    choose(page, "vowel", voices["vowel"])
    analyse(page)
    assert "No worker was free" in page.get_by_role("alert").inner_text()
    assert page.inner_text("[data-kind=vowel] .status") == "vowel.wav"
    assert "503" in page.errors.pop()


def test_a_file_that_has_gone_is_named(page, tmp_path):
    file = write_voice(tmp_path / "gone.wav", "vowel")
    page.set_input_files(".past input[type=file]", file)
    choose(page, "vowel", write_voice(tmp_path / "a.wav", "vowel"))
    file.unlink()
    analyse(page)
    assert page.get_by_role("alert").inner_text().startswith("gone.wav: it was moved")


def test_the_microphone_records_the_voice_at_its_true_pitch(page):
    step = page.locator("[data-kind=vowel]")
    step.get_by_role("button", name="Record").press("Enter")
    step.get_by_text(re.compile(r"Recording: ([2-9]|\d\d) s")).wait_for()
    assert page.evaluate("document.activeElement.textContent") == "Stop"
    step.get_by_role("button", name="Stop").dblclick()
    assert step.locator(".status").inner_text() == "recorded-vowel.wav"
    analyse(page)
    assert page.get_by_role("alert").all_inner_texts() == []
    pitch = page.inner_text("[data-measure=vowel_f0_hz] td")
    assert float(pitch.removesuffix(" Hz")) == pytest.approx(MICROPHONE_HZ, abs=2)


def test_the_openapi_page_works_under_the_same_policy(tab, url, voices):
    docs, errors = tab.context.browser.new_page(), []
    docs.set_default_timeout(120_000)
    docs.on("console", lambda line: line.type == "error" and errors.append(line.text))
    docs.goto(f"{url}/docs")
    docs.get_by_text("/v1/screen").click()
    docs.get_by_role("button", name="Try it out").click()
    docs.set_input_files("[data-property-name=vowel] input[type=file]", voices["vowel"])
    docs.get_by_role("button", name="Execute").click()
    assert "pathological" in docs.inner_text(".live-responses-table")
    assert errors == []
    docs.close()


def test_a_port_in_use_is_named(url, tiny_model):
    port = urlsplit(url).port
    with pytest.raises(OSError, match=f"port {port}.*--port"):
        launch(tiny_model, port=port)
