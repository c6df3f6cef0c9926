"""The command line's grammar. Each command's arguments are those of its function in `commands`."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

_RUN = "a run folder or a .keras file"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pcgen: error: {message} (see `{self.prog} --help`)\n")


def natural(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="pcgen", description="Learn 3D shapes from point clouds; make new ones.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> Any:
        return commands.add_parser(name, help=purpose, description=purpose).add_argument

    def drawing(add: Any, count: int) -> None:
        add("-n", "--count", type=natural, default=count, help="how many shapes (%(default)s)")
        add("--seed", type=natural, default=0, help="the same seed gives the same shapes (0)")
        add("--overwrite", action="store_true", help="replace the output file if it exists")

    add = command("demo", "train on built-in shapes, then sample, draw and export")
    add("--family", choices=["airplane", "chair"], default="airplane")
    add("--out", type=Path, help="a new folder (runs/demo, or the next free name)")
    add("overrides", nargs="*", metavar="key=value", help="changes to the config `demo`")

    add = command("train", "train a model into a new run folder")
    add("config", help="a YAML file, or a name: vae, autoencoder, vae_paper, demo")
    add("--data", type=Path, required=True, help="a file or folder of clouds; its train split")
    add("--out", type=Path, required=True, help="the run folder")
    add("overrides", nargs="*", metavar="key=value", help="such as epochs=3 or loss.type=chamfer")

    add = command("sample", "generate new shapes")
    add("run", type=Path, help=_RUN)
    add("--out", type=Path, required=True, help=".npy, .h5, or a folder for PLY files")
    drawing(add, 64)
    add("--method", choices=["prior", "normal", "posterior", "mixture"], default="prior")
    add("--data", type=Path, help="the clouds to encode, for posterior and mixture")
    add("--components", type=natural, default=2, help="posteriors in each mixture (%(default)s)")

    add = command("export", "write the decoder as a SavedModel and as ONNX, and check both")
    add("run", type=Path, help=_RUN)
    add("--out", type=Path, required=True, help="a new folder")

    add = command("render", "draw a run's samples, or the clouds of a file or folder")
    add("source", type=Path, help=f"{_RUN}, or clouds")
    add("--out", type=Path, required=True, help="a .png file")
    drawing(add, 16)
    add("--columns", type=natural, help="shapes in each row (a square grid)")
    add("--size", type=natural, default=256, help="pixels for each shape (%(default)s)")
    add("--up", choices=["x", "y", "z"], default="y", help="the axis that points up (y)")
    add("--azimuth", type=int, default=35, help="degrees around that axis (%(default)s)")
    add("--elevation", type=int, default=25, help="degrees above the horizon (%(default)s)")

    command("info", "show the build and the devices, and check each GPU against the CPU")

    # Overrides may stand anywhere, but argparse fills a positional from one run of words only.
    arguments, rest = parser.parse_known_args(argv)
    if rest and ("overrides" not in arguments or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.overrides += rest
    return arguments
