"""The error that users can act on."""


class RtfilterError(ValueError):
    """Bad input, a bad setting or a missing device. The message is one line: the thing, its value, what would work."""
