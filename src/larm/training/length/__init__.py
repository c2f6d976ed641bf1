"""Keep a model from judging by length."""
