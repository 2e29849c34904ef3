# Ablation. Each row adds to the one that it is set against; ALL is one model for both recording types.
rows:
  Whisper base: {extends: [detection.yaml, ../parts/plain.yaml]}
  Whisper + data++: {extends: detection.yaml, experts: [sentence], synthesis: null, against: Whisper base}
  Whisper + TTS: {extends: detection.yaml, experts: [sentence], against: Whisper + data++}
  Whisper + MoE: {extends: detection.yaml, against: Whisper + TTS}
  Whisper + MoE*: {extends: detection.yaml, vowel: {backbone: facebook/wav2vec2-base-960h, layers: [0, 1]}, against: Whisper + MoE}
  Whisper + hoarse voices: {extends: detection.yaml, hoarse_pairs: {synthesizer: hoarse, share: 0.25}, against: Whisper + MoE}
  Whisper ALL: {extends: detection.yaml, experts: [all], against: Whisper + MoE}
