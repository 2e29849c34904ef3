"""Put a run's model into the package as the default one, with its card.

python recipes/release/ship_default.py RUN ROBUSTNESS

RUN is the output of `train`, and ROBUSTNESS that of `evaluate --robustness` on that run.
"""

import json
import sys
from pathlib import Path

import yaml

from voice_disorder.hub.cards import model_card
from voice_disorder.screening.loading import DEFAULT_MODEL, load_pipeline


def main():
    run, evaluation = map(Path, sys.argv[1:])
    metrics, changed = (json.loads((f / "metrics.json").read_text()) for f in (run, evaluation))
    metrics["robustness"] = changed["robustness"]
    screen = load_pipeline(run, device="cpu")
    recipe = yaml.safe_load((run / "recipe.yaml").read_text())
    screen.model.card = model_card(screen.model.config, metrics, recipe)
    screen.save_pretrained(DEFAULT_MODEL, with_code=False)


if __name__ == "__main__":
    main()
