# Convolutions over 40 MFCCs, which learn in fewer steps.
extends: cnn-1d.yaml
expert: {backbone: cnn-2d, steps: 1200}
