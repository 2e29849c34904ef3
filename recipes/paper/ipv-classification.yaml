extends: [ipv.yaml, ../parts/classification.yaml]
expert: {steps: 2500, warmup_ratio: 0.08}
