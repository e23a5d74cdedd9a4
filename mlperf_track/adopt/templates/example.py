"""An example to replace: import your library here, and call it in a time_ method."""


class Tokenize:
    params = ([8, 64],)
    param_names = ("batch",)

    def setup(self, batch: int) -> None:
        """Runs before each timed call, and isn't timed."""
        self.lines = ["a line of text " * 100] * batch

    def time_split(self, batch: int) -> list[list[str]]:
        """Returns its result, so that `explain` can tell whether a commit changed it."""
        return [line.split() for line in self.lines]
