"""The refusals that a program may want to tell apart. Each is a `ValueError`, as any other bad input is."""

__all__ = [
    "BadStateError",
    "DuplicateIdError",
    "EndedIdError",
    "LockedError",
    "RepeatedInputError",
    "UnknownIdError",
]


class DuplicateIdError(ValueError):
    """The id has been asked before."""


class UnknownIdError(ValueError):
    """The id was never asked here. Another copy of the model may have issued it."""


class EndedIdError(ValueError):
    """The id has had its outcome, or was given up."""


class RepeatedInputError(ValueError):
    """The state holds some of these rows, or may hold them."""


class LockedError(ValueError):
    """Another run is using the state file, or has changed it."""


class BadStateError(ValueError):
    """The state is damaged, or is not one of this task or release."""
