"""The package's own exceptions. Each is a ValueError."""


class Error(ValueError):
    """The base of the others."""


class MismatchError(Error):
    """Two sketches were made differently, and so cannot be combined."""


class FullError(Error):
    """A filter that cannot grow has no room, or a count would overflow."""


class CorruptError(Error):
    """Bytes are no sketch file, are damaged, or come from a newer release."""
