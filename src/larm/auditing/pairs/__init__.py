"""The length audit for preference data, reward models and judges."""
