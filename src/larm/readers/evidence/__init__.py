"""The evidence reader: a linear model over the first occurrences of words and word pairs."""
