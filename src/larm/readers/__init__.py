"""Readers: each has its training, and a compiled step that the one loop drives."""
