"""Preventing RNN from Using Sequence Length as a Feature (Baillargeon et al., 2022)."""
