"""The clinic's page: its server, and what it does with a session."""

import base64
import io
import json
import logging
import os
import threading
from pathlib import Path
from typing import NotRequired, TypedDict
from urllib.request import getproxies

import gradio as gr
import numpy as np
import soundfile
from jinja2 import StrictUndefined, Template
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.types import Scope

from voice_disorder.app.guard import MAX_UPLOAD_MB, Guard, Refused, is_loopback, token_for
from voice_disorder.audio.clips import prepare_recording
from voice_disorder.audio.errors import RecordingError
from voice_disorder.audio.prompts import SENTENCE_PROMPTS
from voice_disorder.audio.sessions import RECORDING_TYPES, TYPE_NAME, Session
from voice_disorder.measures.praat import (
    PRAAT_MISSING,
    PitchRange,
    check_pitch_range,
    has_praat,
    worst_spans,
)
from voice_disorder.model.answer import Notice
from voice_disorder.screening.report import DETAILS, STYLE, report_html, result_html
from voice_disorder.screening.session import Result, chosen_stretches, load_scorer, screen_session
from voice_disorder.screening.translation import LANGUAGES, Translator, translations
from voice_disorder.screening.visits import FAULTS, Visit, visit_of
from voice_disorder.screening.wording import CAVEAT

logger = logging.getLogger(__name__)

ANSWER_ROUTE = "/gradio_api/component_server"
STARTUP_ROUTE = "/gradio_api/startup-events"  # Gradio calls it itself, without a token
BACKGROUND = "#f4f6f8"
# Two recordings and an earlier visit, a third larger in base64.
MAX_BODY_BYTES = (4 * MAX_UPLOAD_MB + 1) * 10**6
TOO_LARGE = (
    f"it is larger than {MAX_UPLOAD_MB} MB. Cut out the vowel or the sentence, or save it as FLAC."
)
UNREADABLE_REPORT = "This report's figures cannot be read. Add that visit's recordings instead."


class Upload(TypedDict):
    name: str
    data: str  # base64
    stretches: NotRequired[dict[str, tuple[float | None, float | None]]]  # by recording type


class Earlier(TypedDict, total=False):
    """An earlier visit's recordings, or the figures that its report carries."""

    uploads: list[Upload]
    record: str
    same_setup: bool


class Reply(TypedDict, total=False):
    """Either a result and its report, as HTML, or what keeps the session from having one."""

    result: str
    report: str
    sounds: list[str]  # the worst stretches, as data URLs
    refusals: dict[str, str]  # by recording type, or "earlier"
    failure: str


class Screening:
    """What the server does with the page's recordings."""

    def __init__(self, model: str | Path | None) -> None:
        self.pipe = load_scorer(model)
        self.recording_types = self.pipe.scored_types
        self._turn = threading.Lock()  # one session at a time bounds the memory

    def answer(
        self,
        uploads: dict[str, Upload],
        pitch_range: PitchRange | None = None,
        earlier: Earlier | None = None,
        language: str = "en",
    ) -> Reply:
        say = Translator(language)
        with self._turn:
            session, refusals = Session([]), {}
            for kind in self.recording_types:
                try:
                    session.recordings += (
                        self._prepared(uploads[kind], kind) if kind in uploads else []
                    )
                except RecordingError as error:
                    refusals[kind] = say.about(error.recording, str(error))
            if refusals:
                return {"refusals": refusals}
            try:
                if pitch_range:
                    check_pitch_range(pitch_range)
                result = screen_session(
                    self.pipe, session, measures=has_praat(), pitch_range=pitch_range
                )
            except ValueError as error:
                return {"failure": say(str(error))}
            try:
                visit, faults = self._earlier(earlier, pitch_range) if earlier else (None, [])
            except RecordingError as error:
                return {"refusals": {"earlier": say.about(error.recording, str(error))}}
            except ValidationError:
                return {"refusals": {"earlier": say(UNREADABLE_REPORT)}}
            if visit and earlier:
                visit.name, visit.same_setup = say("Earlier"), earlier.get("same_setup", False)
            body = result_html(result, say, visit, faults)
        return {"result": body, "report": report_html(result, body, say), "sounds": _worst(result)}

    def _earlier(
        self, earlier: Earlier, pitch_range: PitchRange | None
    ) -> tuple[Visit, list[Notice]]:
        """The visit, with the warnings that keep it from being compared."""
        if "record" in earlier:
            return TypeAdapter(Visit).validate_json(earlier["record"]), []
        parts = [part for upload in earlier["uploads"] for part in self._prepared(upload, None)]
        result = screen_session(
            self.pipe, Session(parts), measures=has_praat(), pitch_range=pitch_range
        )
        faults = [each for each in result.answer["warnings"] if each["code"] in FAULTS]
        return visit_of(result.answer, result.rules, ""), faults

    def _prepared(self, upload: Upload, slot: str | None) -> list[tuple[object, str | None]]:
        content = base64.b64decode(upload["data"])
        if len(content) > MAX_UPLOAD_MB * 10**6:
            raise RecordingError("too_large", upload["name"], TOO_LARGE)
        source = {"bytes": content, "path": upload["name"]}  # beside "bytes", "path" is only a name
        spans = upload.get("stretches")
        return [
            (prepare_recording(part, kind, self.pipe.clip_settings, keep_original=True), kind)
            for part, kind in (chosen_stretches(source, spans) if spans else [(source, slot)])
        ]


def _worst(result: Result) -> list[str]:
    """Cut here, since a browser cannot play every format that can be judged."""
    sounds = []
    for recording, stretches in zip(result.recordings, result.stretches, strict=True):
        for start, end in worst_spans(stretches):
            assert recording.original is not None
            rate, file = recording.original.sampling_rate, io.BytesIO()
            samples = recording.original.samples[round(start * rate) : round(end * rate)]
            steps = np.arange(len(samples))
            fade = (np.minimum(steps, steps[::-1]) / (0.01 * rate)).clip(max=1)  # against clicks
            soundfile.write(file, fade * samples * 0.7 / np.abs(samples).max(), rate, format="WAV")
            sounds.append(f"data:audio/wav;base64,{base64.b64encode(file.getvalue()).decode()}")
    return sounds


class Request(TypedDict):
    uploads: dict[str, Upload]
    pitch_range: PitchRange | None
    earlier: Earlier | None
    language: str


def build_page(screening: Screening) -> gr.Blocks:
    def answer(request: Request) -> Reply:
        return screening.answer(**request)

    # Gradio evaluates this as a template, so it holds no text from a user, and from a model only
    # the names of its recording types, which `TYPE_NAME` keeps harmless.
    form = Template(_asset("form.html"), autoescape=True, undefined=StrictUndefined).render(
        recording_types=list(filter(TYPE_NAME.fullmatch, screening.recording_types)),
        standard_types=RECORDING_TYPES,
        languages=LANGUAGES,
        prompts=SENTENCE_PROMPTS,
        max_upload_mb=MAX_UPLOAD_MB,
        too_large=TOO_LARGE,
        caveat=CAVEAT,
        details=DETAILS,
    )
    catalogues = json.dumps({language: translations(language) for language in LANGUAGES})
    scripts = map(_asset, ["language.js", "microphone.js", "earlier.js", "form.js"])
    with gr.Blocks(title="Voice screening", analytics_enabled=False, fill_width=True) as page:
        gr.HTML(
            html_template=form,
            js_on_load=f"const TRANSLATIONS = {catalogues};\n" + "".join(scripts),
            server_functions=[answer],
            apply_default_css=False,
        )
    return page


class PageGuard(Guard):
    """Takes data on the page's one route alone: Gradio's upload routes would write it to disk."""

    def check(self, scope: Scope, headers: Headers) -> None:
        super().check(scope, headers)
        if scope.get("method") in ("GET", "HEAD"):
            return
        is_json = headers.get("content-type", "").startswith("application/json")
        if not (is_json and scope["path"].rstrip("/").endswith(ANSWER_ROUTE)):
            raise Refused(403, "closed_route", "Send recordings through the page.")
        if "transfer-encoding" in headers or not headers.get("content-length", "").isdigit():
            raise Refused(411, "no_length", "The request must state its length.")
        if int(headers["content-length"]) > MAX_BODY_BYTES:
            raise Refused(413, "too_large", "The recordings are too large.")


def start(model: str | Path | None, host: str, port: int) -> gr.Blocks:
    """Serve the page from a thread. `close()` on the result stops it."""
    if not 0 < port < 2**16:
        raise ValueError(f"The port must lie between 1 and 65535, not {port}.")
    guard = Middleware(PageGuard, token=token_for(host), open_paths=[STARTUP_ROUTE])
    if not has_praat():
        logger.warning(PRAAT_MISSING)
    page = build_page(Screening(model))
    theme = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]).set(
        body_background_fill=BACKGROUND, body_background_fill_dark=BACKGROUND
    )
    _bypass_proxy(host)
    try:
        # Each switch is given, since Gradio would otherwise take it from the environment.
        page.launch(
            server_name=host,
            server_port=port,
            share=False,
            ssr_mode=False,
            mcp_server=False,
            pwa=False,
            run_history=False,
            enable_monitoring=False,
            footer_links=[],
            theme=theme,
            head=f"<style>{STYLE}{_asset('form.css')}</style>",
            app_kwargs={"middleware": [guard]},
            quiet=True,
            inline=False,
            prevent_thread_lock=True,
        )
    except OSError as error:
        raise OSError(
            f"Cannot listen on {host}, port {port}. The port may be in use: choose another "
            "with --port."
        ) from error
    if not is_loopback(host):
        logger.warning(
            "The page is open to the network without encryption. Sign in with any name, and the "
            "token as the password. Browsers allow the microphone only on localhost or with HTTPS."
        )
    print(f"The page is at {page.local_url} (Ctrl+C stops it).", flush=True)
    return page


def _bypass_proxy(host: str) -> None:
    """Gradio calls its own server as it starts, and would send that call to a proxy."""
    if proxies := getproxies():
        own = [host.strip("[]"), "localhost"]
        listed = [name for name in proxies.get("no", "").split(",") if name]
        for scheme, address in proxies.items():  # the system's are read only while none is set
            os.environ.setdefault(f"{scheme}_proxy", address)
        os.environ["no_proxy"] = ",".join(listed if "*" in listed else dict.fromkeys(listed + own))


def _asset(name: str) -> str:
    return (Path(__file__).parent / "assets" / name).read_text(encoding="utf-8")
