class InputError(Exception):
    """Bad input. The message names the file, the cause and the remedy."""


class DivergedError(InputError):
    """A training loss stopped being a finite number."""


class DamagedError(InputError):
    """A stored file is not as it was written."""
