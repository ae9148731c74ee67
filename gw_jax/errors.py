"""The exceptions that users are meant to see."""


class InputError(ValueError):
    """A file, folder or setting cannot be used. The message names it and says why."""


class AgentError(InputError):
    """An agent's code breaks a rule, which no other setting would mend."""


class Interrupted(BaseException):
    """A signal asked the run to stop, and its progress has been saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__("stopped; the same command resumes from here")
        self.signal_number = signal_number
