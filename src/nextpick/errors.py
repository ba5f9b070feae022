"""The errors that users are meant to see."""


class InputError(ValueError):
    """A problem with the user's files, options or model folder. The message names the cause and the remedy."""


class DivergedError(InputError):
    """A model produced numbers that are not finite."""
