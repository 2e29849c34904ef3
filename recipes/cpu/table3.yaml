# Classification.
rows:
  CNN-1D: {extends: [classification.yaml, ../parts/cnn-1d.yaml, ../parts/plain.yaml]}
  CNN-2D: {extends: [classification.yaml, ../parts/cnn-2d.yaml, ../parts/plain.yaml]}
  Whisper: {extends: [classification.yaml, ../parts/plain.yaml]}
  Ours: {extends: classification.yaml, against: Whisper}
  Ours*: {extends: classification.yaml, detection_first: true, against: Ours}
