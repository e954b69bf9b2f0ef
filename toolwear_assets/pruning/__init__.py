"""Freeing what nothing uses: `usage` names what is in use, and `disk` and `history` find the rest."""
