"""What a deployed program loads: the model, its file, streams and explanations."""
