"""Recipes, their data, and the runs that cross-validate them."""
