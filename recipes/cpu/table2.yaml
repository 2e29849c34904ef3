# Detection.
rows:
  CNN-1D: &cnn-1d {extends: [detection.yaml, ../parts/cnn-1d.yaml, ../parts/plain.yaml]}
  CNN-2D: &cnn-2d {extends: [detection.yaml, ../parts/cnn-2d.yaml, ../parts/plain.yaml]}
  Whisper: {extends: [detection.yaml, ../parts/plain.yaml], against: CNN-2D}
  Whisper on vowels: {extends: [detection.yaml, ../parts/plain.yaml], experts: [vowel], against: Whisper}
  Ours: {extends: detection.yaml, against: Whisper}
  # Whether the CNNs have converged.
  CNN-1D twice as long: {<<: *cnn-1d, expert.steps: 7200, against: CNN-1D}
  CNN-2D twice as long: {<<: *cnn-2d, expert.steps: 2400, against: CNN-2D}
