"""Put a run's model into the package as the default one, and its card into hub_cards.

python recipes/release/ship_default.py RUN

RUN is the output of `train`.
"""

import sys
from pathlib import Path

from voice_disorder.screening.loading import DEFAULT_MODEL, load_model

CARD = Path(__file__).parents[2] / "hub_cards" / "default-model.md"


def main(run: Path) -> None:
    model = load_model(run)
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
    main(Path(sys.argv[1]))
