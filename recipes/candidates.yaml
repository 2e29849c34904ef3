# The sentence expert at full depth: frozen, with LoRA and tuned in full, on a fifth of the speakers.
rows:
  Whisper frozen: &whisper
    extends: [cpu/detection.yaml, parts/plain.yaml]
    folds: 5
    only_folds: [0]
    expert.layers: last
  Whisper LoRA: &tuned-whisper
    <<: *whisper
    mode: lora
    expert.steps: 200
    against: Whisper frozen
  Whisper full: {<<: *tuned-whisper, mode: full}

  # Windows of a second, and no validation, keep twelve layers within reach of a CPU.
  wav2vec2 frozen: &wav2vec2
    <<: *whisper
    expert.backbone: facebook/wav2vec2-base-960h
    sentence_window_s: 1
  wav2vec2 full: &tuned-wav2vec2
    <<: *wav2vec2
    mode: full
    expert.steps: 150
    expert.batch_size: 16
    eval_strategy: "no"
    against: wav2vec2 frozen
  # An adapter moves this checkpoint's last state slowly: at 150 steps its loss has hardly fallen.
  wav2vec2 LoRA: {<<: *tuned-wav2vec2, mode: lora, expert.steps: 400, expert.learning_rate: 5.0e-4}
