"""The `mlperf-track` command: finds subcommands, and turns errors into one line and exit 2."""

import importlib
import signal
import traceback
from typing import Any

import click

from mlperf_track.cli.messages import show_messages, verbose_option
from mlperf_track.model.errors import TrackError

# In the order of the help page. Imported on demand, so that one command doesn't pay for the others' libraries.
COMMANDS = (
    "blame",
    "init",
    "doctor",
    "walk",
    "run",
    "list",
    "show",
    "detect",
    "compare",
    "bisect",
    "explain",
    "publish",
    "preview",
    "import",
    "triage",
    "clean",
    "issues",
)
EXIT_ERROR = 2
EXIT_INTERRUPTED = 130


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = importlib.import_module(f"mlperf_track.cli.{module}").command
        return command if any(option.name == "verbose" for option in command.params) else verbose_option(command)

    def invoke(self, ctx: click.Context) -> Any:
        show_messages()
        # CI cancels a job with SIGTERM. Treated as Ctrl-C, it reaps the workers and frees the locks.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise  # click's own; at a broken pipe it ends quietly, as `| head` expects
        except (TrackError, OSError) as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(EXIT_ERROR)
        except Exception:  # a fault of ours. Python would exit 1, which stands for a regression
            click.echo(traceback.format_exc(), err=True, nl=False)
            ctx.exit(EXIT_ERROR)
        except KeyboardInterrupt:
            starts_afresh = ctx.invoked_subcommand == "compare"
            advice = "`show` prints it" if starts_afresh else "run the command again to go on"
            click.echo(f"\nInterrupted. What was finished is stored: {advice}.", err=True)
            ctx.exit(EXIT_INTERRUPTED)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="mlperf-track", prog_name="mlperf-track")
@verbose_option
def main() -> None:
    """Find which commit changed which workload's ops/s, by how much, and why.

    \b
    Example:
      mlperf-track walk --releases 'transformers>=4.57' -b decod
    """
