import runpy
from pathlib import Path

import voice_disorder

SCRIPT = Path(__file__).parents[1] / "recipes/release/api_reference.py"


def test_the_api_reference_is_current_and_has_every_public_name():
    script = runpy.run_path(str(SCRIPT))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["reference"](), f"Run python {SCRIPT}"
    assert all(f"### `voice_disorder.{name}`" in page for name in voice_disorder.__all__)
