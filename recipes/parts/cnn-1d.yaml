# Convolutions over the raw signal, trained from scratch.
mode: full
expert:
  backbone: cnn-1d
  pooling: [mean]
  periodicity: 0
  hidden_size: 64
  head_first: false
  steps: 3600
  batch_size: 16
  learning_rate: 2.0e-3
  warmup_ratio: 0.1
eval_strategy: "no"  # so that they learn from as many speakers as their rivals
