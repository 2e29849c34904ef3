# The paper's method at the size of a laptop: frozen early layers, and no XTTS.
extends: ../parts/method.yaml
folds: 3
expert: {backbone: openai/whisper-tiny, layers: [0, 1, 2], pooling: [mean, std], l2: 0.2}
