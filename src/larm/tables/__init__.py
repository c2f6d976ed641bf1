"""Users' files: every command reads its data through this package."""
