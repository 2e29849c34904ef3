"""The figures, with their intervals."""
