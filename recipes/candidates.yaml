# Rivals of the default model, each with one thing changed. docs/results.md has the command.
rows:
  Default: &sources {folds: 5, leave_one_corpus_out: true}
  No hoarse pairs: {<<: *sources, hoarse_pairs: null, against: Default}
  No periodicity: {<<: *sources, expert.periodicity: 0, against: Default}
  LoRA: &tuned {folds: 5, only_folds: [0], mode: lora, expert.steps: 300, expert.learning_rate: 1.0e-3, against: Default}
  Full fine-tuning: {<<: *tuned, mode: full, expert.learning_rate: 1.0e-4}
