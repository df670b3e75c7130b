"""The `dynaeval` command. Each subcommand imports only what it needs, since start-up time counts."""

import argparse
import os
import shlex
import sys
from importlib import import_module
from pathlib import Path
from typing import get_args

from dynaeval.benchmarks import BENCHMARKS
from dynaeval.errors import UserError
from dynaeval.records import BoxScale
from dynaeval.storage.layout import WORKFLOW

SETS_CORES = ("-c", "--cores", "-j", "--jobs", "-e", "--executor", "--profile")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="dynaeval", description="Evaluate vision-language models on change.")
    commands = top.add_subparsers(dest="command", required=True)
    commands.add_parser("run", help="run the workflow here; takes Snakemake's arguments")

    check = commands.add_parser(
        "check", help="check the config, data, keys and APIs; count the requests left"
    )
    check.add_argument("--configfile", type=lambda path: Path(packaged(path)), help="by default, the demo")
    check.add_argument("--only", help="models, datasets or benchmarks, separated by commas")
    check.add_argument("--skip", help="models, judges, datasets or benchmarks to leave out")

    refresh = commands.add_parser("refresh", help="set a model's cached replies aside, to ask it again")
    refresh.add_argument("name", help="a model or judge of the config")
    refresh.add_argument("--configfile", type=lambda path: Path(packaged(path)), help="by default, the demo")

    score = commands.add_parser("score", help="score saved outputs, without the workflow")
    score.add_argument("benchmark", choices=BENCHMARKS)
    score.add_argument("data", type=Path, help="the benchmark's files")
    score.add_argument("predictions", type=Path, help="one model's saved outputs")
    score.add_argument("--csv", type=Path, help="also write the scores here, shaped like scores.csv")
    score.add_argument("--boxes", choices=get_args(BoxScale), help="the scale of the boxes in the replies")
    score.add_argument("--split", default="test")
    score.add_argument("--task", choices=["all", "qa", "mask"], default="all", help="`qa` needs no masks")
    score.add_argument(
        "--boundary-threshold", type=int, choices=range(1, 101), metavar="PIXELS", help="for F"
    )
    return top


def packaged(argument: str) -> str:
    """The profiles and configs that come with dynaeval serve in any folder that has none of that name."""
    is_ours = argument.startswith(("profiles/", "config/")) and (WORKFLOW / argument).exists()
    return str(WORKFLOW / argument) if is_ours and not Path(argument).exists() else argument


def main() -> int:
    if sys.argv[1:2] == ["run"]:
        from dynaeval.config.skipping import TYPED_COMMAND, typed_command

        os.environ[TYPED_COMMAND] = shlex.join(typed_command())
        snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
        if not any(argument.startswith(SETS_CORES) for argument in sys.argv[2:]):
            snakemake += ["--cores", "all"]
        os.execv(sys.executable, [*snakemake, *map(packaged, sys.argv[2:])])
    arguments = vars(parser().parse_args())
    try:
        command = arguments.pop("command")
        getattr(import_module(f"dynaeval.cli.{command}"), command)(**arguments)
    except BrokenPipeError:  # such as into `head`
        return 1
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0
