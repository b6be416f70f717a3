"""The error that ends a simulation before it starts."""


class InputError(Exception):
    """Nothing can be simulated. The message is for the user."""
