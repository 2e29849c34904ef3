# Convolutions over 40 MFCCs, trained from scratch.
mode: full
expert: {backbone: cnn-2d, pooling: [mean], periodicity: 0, hidden_size: 64, learning_rate: 1.0e-3}
