"""Train the evidence reader on more rows than the memory holds."""
