"""Choosing settings by cross-validation, or on a validation file."""
