"""Put a run's model into the package as the default one, with its backbone and its card.

python recipes/release/ship_default.py RUN ROBUSTNESS

RUN is the output of `train`, and ROBUSTNESS that of `evaluate --rooms` on that run.
"""

import json
import sys
from pathlib import Path

import yaml

from voice_disorder.hub.cards import model_card
from voice_disorder.screening.loading import DEFAULT_MODEL, load_model

CARD = Path(__file__).parents[2] / "hub_cards" / "default-model.md"


def main(run: Path, evaluation: Path) -> None:
    metrics, changed = (json.loads((f / "metrics.json").read_text()) for f in (run, evaluation))
    metrics["robustness"] = changed["robustness"]
    model = load_model(run)
    for entry in model.config.backbones.values():
        entry["stored"] = True
    model.card = model_card(
        model.config, metrics, yaml.safe_load((run / "recipe.yaml").read_text())
    )
    weights = model.state_dict()
    for name in [name for name in weights if name.startswith("backbones.")]:
        # Whisper was released in float16, so half the size loses nothing.
        if weights[name].half().float().equal(weights[name]):
            weights[name] = weights[name].half()
    for name in [name for name in weights if ".healthy_voices." in name]:
        weights[name] = weights[name].half()  # they play no part in an answer
    model.save_pretrained(DEFAULT_MODEL, state_dict=weights, with_code=False)
    CARD.write_text(model.card, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
