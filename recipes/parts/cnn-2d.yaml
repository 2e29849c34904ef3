# Convolutions over 40 MFCCs, trained likewise.
extends: cnn-1d.yaml
expert: {backbone: cnn-2d}
