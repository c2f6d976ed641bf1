"""The length shortcut (Baillargeon et al., 2022): find it in data and models, and remove it."""
