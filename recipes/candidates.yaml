# The default sentence expert, frozen and fine-tuned, on a fifth of the speakers.
rows:
  Frozen: &frozen {experts: [sentence], folds: 5, only_folds: [0], calibrate: false, augmentation: null}
  LoRA: &tuned {<<: *frozen, mode: lora, expert.steps: 120, expert.learning_rate: 1.0e-3, eval_strategy: "no", against: Frozen}
  Full: {<<: *tuned, mode: full, expert.learning_rate: 2.0e-4}
