"""A teacher's stand-in: it answers the texts that it safely can, and asks about the rest."""
