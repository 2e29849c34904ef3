"""The clinic's page: the routes that it adds to the service."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from markupsafe import Markup

from voice_disorder.app.guard import MAX_UPLOAD_MB, Guard, is_loopback, token_for
from voice_disorder.app.replies import CHOICES, EARLIER, reply_to
from voice_disorder.app.server import in_background, listening, url_of
from voice_disorder.app.service import Limits, build_service, in_turn
from voice_disorder.app.uploads import Files, Uploads
from voice_disorder.audio.messages import type_name
from voice_disorder.audio.prompts import SENTENCE_PROMPTS
from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.measures.praat import PRAAT_MISSING, has_praat
from voice_disorder.model.scorer import Scorer
from voice_disorder.screening.report import DETAILS, STYLE
from voice_disorder.screening.session import load_scorer
from voice_disorder.screening.translation import LANGUAGES, Translator, translations
from voice_disorder.screening.wording import CAVEAT, type_title
from voice_disorder.templating import templates

logger = logging.getLogger(__name__)

LIMITS = Limits(workers=1)  # one session at a time bounds the memory
MAX_WAIT_S = 180  # the browser gives up then


def build_page(scorer: Scorer, token: str | None = None) -> Guard:
    """The service with the page, as an ASGI application."""
    # A file for each recording type, an earlier visit, and a megabyte for the rest of the form.
    max_mb = (len(scorer.scored_types) + 1) * MAX_UPLOAD_MB + 1
    fields = [*scorer.scored_types, EARLIER, CHOICES]
    uploads = Uploads(fields, max_mb * 10**6, LIMITS.max_waiting + 1)
    html = _form_html(scorer.scored_types)
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    async def form() -> Response:
        return HTMLResponse(html)

    @routes.post("/result")
    async def result(request: Request) -> Response:
        return await in_turn(request, uploads, partial(_response, scorer), MAX_WAIT_S)

    return build_service(scorer, token, LIMITS, routes)


@contextmanager
def running_page(model: str | Path | None, host: str, port: int) -> Iterator[str]:
    """Serve the page while the block lasts, and give its URL."""
    token = token_for(host)
    if not has_praat():
        logger.warning(PRAAT_MISSING)
    if not is_loopback(host):
        logger.warning(
            "The page is open to the network without encryption. Sign in with any name, and the "
            "token as the password. Browsers allow the microphone only on localhost or with HTTPS."
        )
    with (
        listening(host, port) as listener,
        in_background(build_page(load_scorer(model), token), listener),
    ):
        yield url_of(listener)


def _response(scorer: Scorer, files: Files) -> Response:
    return JSONResponse(reply_to(scorer, files))


def _form_html(recording_types: list[str]) -> str:
    template = templates("voice_disorder.app").get_template("page.html")
    return template.render(
        style=Markup(STYLE),
        recording_types=recording_types,
        standard_types=RECORDING_TYPES,
        languages=LANGUAGES,
        translations={language: translations(language).by_english for language in LANGUAGES},
        translators=[Translator(language) for language in LANGUAGES],
        type_name=type_name,
        type_title=type_title,
        prompts=SENTENCE_PROMPTS,
        max_upload_mb=MAX_UPLOAD_MB,
        max_wait_s=MAX_WAIT_S,
        caveat=CAVEAT,
        details=DETAILS,
    )
