# The recipe of the default model: a network on the frozen backbone. `make default-model` runs it.
folds: 3
skip_unusable: true  # the voice check refuses a few of the single words
augmentation: {copies: 2}
hoarse_pairs: {share: 2, degree: [0.2, 1.0]}
network: {}
false_alarm_rate: 0.09
