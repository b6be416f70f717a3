"""Failures whose message is one line for the user."""


class CommandError(Exception):
    pass


class Unavailable(CommandError):
    """This replica does not answer, but looking for the leader again may help."""


class NoLease(CommandError):
    """No cluster says where Fairlead runs."""


def cause_of(error: BaseException) -> str:
    """The innermost error, without the wrappers of HTTP libraries."""
    while error.__cause__:
        error = error.__cause__
    text = getattr(error, "verify_message", None) or getattr(error, "strerror", None) or error
    return " ".join(str(text).split()).rstrip(".") or type(error).__name__
