"""Measure a model on labelled texts."""
