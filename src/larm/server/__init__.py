"""`larm serve`: a model behind HTTP and WebSocket."""
