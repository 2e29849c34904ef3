"""How one model is fitted: its start, features, heads, the Trainer, and calibration."""
