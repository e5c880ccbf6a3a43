"""What detval raises and warns with."""


class InputError(ValueError):
    """The input is broken or ambiguous. The message names the place, the cause and the way out."""


class InputWarning(UserWarning):
    """The numbers are right, but something in the input may make them surprising."""
