# The paper's checkpoints and settings. XTTS also needs synthesis.accept_licence=true.
extends: ../parts/method.yaml
mode: full
vowel_window_s: 10
keep_fold_models: false
synthesis: {synthesizer: xtts, balance: top-up}
expert:
  backbone: facebook/hubert-base-ls960
  layers: last
  pooling: [mean]
  hidden_size: 256
  steps: 300
  learning_rate: 1.0e-4
  warmup_ratio: 0.01
  batch_size: 8
vowel: {backbone: ALM/hubert-base-audioset}
