"""A user's own model: calling it, reading its answers, and keeping those that were paid for."""
