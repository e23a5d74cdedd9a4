"""The text that is stored for a failure: a summary line, any traceback, then the end of the benchmark's output."""

from dataclasses import dataclass

_OUTPUT_HEADING = "\nThe end of the output:\n"


@dataclass(frozen=True)
class FailureText:
    summary: str
    traceback: str
    output: str

    @classmethod
    def parse(cls, reason: str) -> "FailureText":
        error, _, output = reason.partition(_OUTPUT_HEADING)
        summary, _, traceback = error.partition("\n")
        return cls(summary, traceback, output)


def with_output(error: str, output: str) -> str:
    return f"{error}{_OUTPUT_HEADING}{output.strip()}" if output.strip() else error
