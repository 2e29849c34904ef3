# Classification.
rows:
  CNN-1D: {extends: [classification.yaml, ../parts/cnn-1d.yaml, ../parts/plain.yaml], expert.steps: 500}
  CNN-2D: {extends: [classification.yaml, ../parts/cnn-2d.yaml, ../parts/plain.yaml], expert.steps: 500}
  Whisper: {extends: [classification.yaml, ../parts/plain.yaml]}
  Ours: {extends: classification.yaml, against: Whisper}
  Ours*: {extends: classification.yaml, detection_first: true, against: Ours}
