# Detection.
rows:
  CNN-1D: {extends: [detection.yaml, ../parts/cnn-1d.yaml, ../parts/plain.yaml]}
  CNN-2D: {extends: [detection.yaml, ../parts/cnn-2d.yaml, ../parts/plain.yaml]}
  Whisper: {extends: [detection.yaml, ../parts/plain.yaml], against: CNN-2D}
  Whisper on vowels: {extends: [detection.yaml, ../parts/plain.yaml], experts: [vowel], against: Whisper}
  Ours: {extends: detection.yaml, against: Whisper}
