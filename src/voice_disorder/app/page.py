"""The clinic's page: its server, and what it does with a session."""

import base64
import logging
import threading
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware

from voice_disorder.app.guard import Guard
from voice_disorder.audio.errors import RecordingError
from voice_disorder.audio.prompts import SENTENCE_PROMPTS
from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.measures.examination import examine
from voice_disorder.measures.voice import PRAAT_MISSING, has_praat
from voice_disorder.screening.loading import load_pipeline
from voice_disorder.screening.report import asset, render, render_report, render_result

MAX_UPLOAD_MB = 50
TOO_LARGE = (
    f"it is larger than {MAX_UPLOAD_MB} MB. Cut out the vowel or the sentence, or save it as FLAC."
)


class Screening:
    def __init__(self, model: str | Path | None) -> None:
        self.model = model
        self.pipe = load_pipeline(model)
        self.config = self.pipe.model.config
        self.recording_types = [kind for kind in RECORDING_TYPES if self.config.expert_for(kind)]
        # Praat is not thread-safe, and one session at a time bounds the memory.
        self._turn = threading.Lock()

    def answer(self, uploads: dict[str, dict[str, str]]) -> dict[str, Any]:
        """`uploads` holds a `name` and base64 `data` by recording type.

        Returns `result` and `report` as HTML, or else `refusals` as text by recording type.
        """
        with self._turn:
            session, recordings, refusals = {}, [], {}
            for kind in self.recording_types:
                if kind not in uploads:
                    continue
                try:
                    session[kind] = _as_recording(uploads[kind])
                    recordings.append(examine(self.pipe, session[kind], kind))
                except RecordingError as error:
                    refusals[kind] = str(error)
            if refusals:
                return {"refusals": refusals}
            answer = self.pipe(session, on_error="record")
            if "error" in answer:
                kinds = session or self.recording_types
                return {"refusals": dict.fromkeys(kinds, answer["error"]["message"])}
            result = render_result(answer, recordings, self.config)
        return {"result": result, "report": render_report(result, self.model, self.config)}


def _as_recording(upload: dict[str, str]) -> dict[str, Any]:
    content = base64.b64decode(upload["data"])
    if len(content) > MAX_UPLOAD_MB * 10**6:
        raise RecordingError("too_large", upload["name"], TOO_LARGE)
    # With "bytes" beside it, "path" is only a name.
    return {"bytes": content, "path": upload["name"]}


logger = logging.getLogger(__name__)

LANGUAGES = {"en": "English", "de": "Deutsch", "it": "Italiano", "pt": "Português"}
LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
BACKGROUND = "#f4f6f8"
MAX_BODY_BYTES = 3 * MAX_UPLOAD_MB * 10**6  # two recordings, a third larger in base64


def build_page(screening: Screening) -> gr.Blocks:
    def answer(uploads: dict[str, dict[str, str]]) -> dict[str, Any]:
        return screening.answer(uploads)

    # Gradio evaluates this as a template, so it holds no text from a user or a model.
    form = render(
        "form.html",
        recording_types=screening.recording_types,
        is_detection=screening.config.is_detection,
        languages=LANGUAGES,
        prompts=SENTENCE_PROMPTS,
        max_upload_mb=MAX_UPLOAD_MB,
        too_large=TOO_LARGE,
    )
    with gr.Blocks(title="Voice screening", analytics_enabled=False, fill_width=True) as page:
        gr.HTML(
            html_template=form,
            js_on_load=_asset("microphone.js") + _asset("form.js"),
            server_functions=[answer],
            apply_default_css=False,
        )
    return page


def start(model: str | Path | None, host: str, port: int) -> gr.Blocks:
    """Serve the page from a thread. `close()` on the result stops it."""
    if not 0 < port < 2**16:
        raise ValueError(f"The port must lie between 1 and 65535, not {port}.")
    if not has_praat():
        logger.warning(PRAAT_MISSING)
    page = build_page(Screening(model))
    theme = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]).set(
        body_background_fill=BACKGROUND, body_background_fill_dark=BACKGROUND
    )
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
            head=f"<style>{asset('result.css')}{_asset('form.css')}</style>",
            app_kwargs={"middleware": [Middleware(Guard, max_body_bytes=MAX_BODY_BYTES)]},
            quiet=True,
            inline=False,
            prevent_thread_lock=True,
        )
    except OSError as error:
        raise OSError(
            f"Cannot listen on {host}, port {port}. The port may be in use: choose another "
            "with --port."
        ) from error
    if host not in LOOPBACK:
        logger.warning(
            "The page is open to the network, with no login and no encryption. Browsers allow "
            "the microphone only on localhost or through HTTPS."
        )
    print(f"The page is at {page.local_url} (Ctrl+C stops it).", flush=True)
    return page


def _asset(name: str) -> str:
    return (Path(__file__).parent / "assets" / name).read_text(encoding="utf-8")
