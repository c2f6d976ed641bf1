"""The length audit for scorers. It needs no labels."""
