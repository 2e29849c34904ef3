# The paper's method, whatever the backbone: data++, synthetic voices and the entropy gate.
leave_one_corpus_out: false
augmentation: {method: paper, copies: 1}
synthesis: {synthesizer: source-filter}
hoarse_pairs: null
check_conditions: false
ratings: null
expert: {classifier_layers: null, consistency: 0, copy_weight: 1, periodicity: 0}
calibrate: false
gate: entropy
