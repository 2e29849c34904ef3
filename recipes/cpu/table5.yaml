# Trained on synthetic voices alone, tested on real ones.
rows:
  Detection CNN-1D: {extends: [detection.yaml, ../parts/cnn-1d.yaml, ../parts/synthetic-only.yaml], experts: [sentence], augmentation: null}
  Detection CNN-2D: {extends: [detection.yaml, ../parts/cnn-2d.yaml, ../parts/synthetic-only.yaml], experts: [sentence], augmentation: null}
  Detection Whisper: {extends: [detection.yaml, ../parts/synthetic-only.yaml], experts: [sentence], augmentation: null}
  Detection Ours: {extends: [detection.yaml, ../parts/synthetic-only.yaml]}
  Classification CNN-1D: {extends: [classification.yaml, ../parts/cnn-1d.yaml, ../parts/synthetic-only.yaml], experts: [sentence], augmentation: null}
  Classification CNN-2D: {extends: [classification.yaml, ../parts/cnn-2d.yaml, ../parts/synthetic-only.yaml], experts: [sentence], augmentation: null}
  Classification Whisper: {extends: [classification.yaml, ../parts/synthetic-only.yaml], experts: [sentence], augmentation: null}
  Classification Ours: {extends: [classification.yaml, ../parts/synthetic-only.yaml]}
  Classification Ours*: {extends: [classification.yaml, ../parts/synthetic-only.yaml], detection_first: true}
