"""Praat's measures of the voice."""
