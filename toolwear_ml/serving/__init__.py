"""The model that ships: from a raw cut to a verdict."""
