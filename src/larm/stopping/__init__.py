"""When to stop reading, and how far to trust the answer: both learned on held-out texts."""
