"""LARM as published (Huang et al., CIKM 2017): trained with PyTorch, read without it."""
