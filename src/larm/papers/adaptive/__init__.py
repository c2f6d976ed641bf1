"""Length Adaptive Recurrent Model for Text Classification (Huang et al., CIKM 2017)."""
