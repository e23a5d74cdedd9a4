"""The errors that users are meant to see."""


class TrackError(Exception):
    """Bad input or a refused action. The message is one line that names the cause."""


class MachineFault(TrackError):
    """The machine failed, not the commit, so there is no result to store."""

    def __str__(self) -> str:
        return f"a benchmark met a fault of this machine, so nothing is stored for it: {self.args[0]}"


class BuildError(TrackError):
    """One commit could not be built or installed. Work on other commits goes on."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log
