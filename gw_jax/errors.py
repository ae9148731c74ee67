"""The one exception that users are meant to see."""


class InputError(ValueError):
    """A file, folder or setting cannot be used. The message names it and says why."""
