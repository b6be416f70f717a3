"""The error that the sandbox's users are meant to read."""


class SandboxError(Exception):
    """The sandbox cannot start or go on. The message says why, and needs no traceback."""

    @classmethod
    def missing_extra(cls, module: str) -> "SandboxError":
        return cls(
            f"The sandbox needs the module {module}, which comes with the extra 'sandbox': "
            "pip install 'fairlead-scheduler[sandbox]'"
        )
