"""The command line's grammar. Each command's arguments are those of the function of its name."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

_RUN = "a run folder or a .keras file"
_AXES = ["x", "y", "z"]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pcgen: error: {message} (see `{self.prog} --help`)\n")


def natural(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    purpose = "Learn 3D shapes from point clouds; make new ones."
    parser = _Parser(prog="pcgen", description=purpose, suggest_on_error=True)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> Any:
        return commands.add_parser(
            name, help=purpose, description=purpose, suggest_on_error=True
        ).add_argument

    def drawing(add: Any, count: int) -> None:
        add("-n", "--count", type=natural, default=count, help="how many shapes (%(default)s)")
        add("--seed", type=natural, default=0, help="the same seed gives the same shapes (0)")
        add("--overwrite", action="store_true", help="replace the output file if it exists")

    def importing(add: Any) -> None:
        purpose = "a .py file or a module with your own networks; it may be given again"
        add("--import", dest="imports", action="append", default=[], metavar="MODULE", help=purpose)

    def choosing(add: Any) -> None:
        purpose = "names or synsets, with commas between (all)"
        add("--categories", "--category", action="append", metavar="NAMES", help=purpose)

    def picking(add: Any, columns: str = "--columns") -> None:
        purpose = "only a folder's files that match; it may be given again"
        add("--include", action="append", metavar="PATTERN", help=purpose)
        add("--array", metavar="NAME", help="the array or group to read in HDF5 and NPZ files")
        purpose = "the columns for x, y and z, by name or by number from 0"
        add(columns, dest="table_columns", metavar="A,B,C", help=purpose)

    def skipping(add: Any) -> None:
        add("--skip-bad", action="store_true", help="go on without the files that cannot be read")

    def sizing(add: Any) -> None:
        add("--points", type=natural, help="in each cloud, if the generator can make any number")

    def orienting(add: Any) -> None:
        add("--normals", action="store_true", help="give each point its normal, in 3 more columns")

    def writing(add: Any) -> None:
        purpose = "a folder for one file each, .npy or .h5; for one shape, a file of any --format"
        add("--out", type=Path, required=True, help=purpose)
        sizing(add)
        formatting(add)

    def formatting(add: Any) -> None:
        purpose = "of the files in a folder; glb, obj and stl are meshes (ply)"
        add("--format", choices=["ply", "xyz", "glb", "obj", "stl"], help=purpose)
        add("--faces", type=natural, help="the most triangles in each mesh (20000)")

    add = command("demo", "train on built-in shapes, then sample, mesh, draw and export")
    add("--family", choices=["airplane", "chair"], default="airplane")
    add("--out", type=Path, help="a new folder (runs/demo, or the next free name)")
    add("overrides", nargs="*", metavar="key=value", help="changes to the config `demo`")

    add = command("prepare", "turn meshes or clouds into one HDF5 file, and check them")
    add("source", type=Path, nargs="?", help="a file or a folder")
    add("--data", type=Path, help="the same as `source`")
    add("--out", type=Path, required=True, help="an .h5 file; a preview picture goes beside it")
    add(
        "--points",
        type=natural,
        default=8192,
        help="from each mesh, and the most of a cloud (8192)",
    )
    choosing(add)
    picking(add)
    add("--up", choices=_AXES, help="the axis that points up (z for OFF, STL and LAS; else y)")
    purpose = "turn the shapes into one pose; `--align up` only about the up axis"
    add("--align", nargs="?", const=True, default=False, choices=["up"], help=purpose)
    add("--test-fraction", type=float, default=0.1, help="held out if there are no splits (0.1)")
    add("--seed", type=natural, default=0, help="for the points and the split (0)")
    skipping(add)
    add("--overwrite", action="store_true", help="replace the output files if they exist")

    add = command("train", "train a model into a run folder, or go on with the run there")
    add("config", help="a YAML file, or a name such as vae, gan, autoencoder or fpd_mix")
    add("--data", type=Path, required=True, help="a file or folder of shapes; its train split")
    add("--out", type=Path, required=True, help="the run folder")
    add("--init", metavar="RUN", help="another run, whose weights to start from")
    choosing(add)
    picking(add)
    skipping(add)
    importing(add)
    add("overrides", nargs="*", metavar="key=value", help="such as epochs=3 or loss.type=chamfer")

    add = command("sample", "generate new shapes")
    add("run", type=Path, help=_RUN)
    writing(add)
    orienting(add)
    drawing(add, 64)
    add("--category", help="a name or a synset, for a conditional model (any)")
    importing(add)
    add("--method", choices=["prior", "normal", "posterior", "mixture"], default="prior")
    add("--data", type=Path, help="the clouds to encode, for posterior and mixture")
    picking(add)
    add("--components", type=natural, default=2, help="posteriors in each mixture (%(default)s)")

    def showing(add: Any) -> None:
        add("run", type=Path, help=_RUN)
        writing(add)
        add("--overwrite", action="store_true", help="replace the output files if they exist")
        picking(add)
        importing(add)

    add = command("reconstruct", "encode and decode shapes, and draw them beside the originals")
    showing(add)
    add("--data", type=Path, required=True, help="a file or folder of shapes")
    add("--split", choices=["train", "val", "test", "all"], help="of those shapes (test, or val)")
    add("-n", "--count", type=natural, help="only the first so many (all)")

    add = command("interpolate", "go from one shape to another, with a picture and an animation")
    showing(add)
    purpose = "two files, or one whose first two shapes serve (two new shapes)"
    add("--data", type=Path, nargs="+", default=[], help=purpose)
    add("--steps", type=natural, default=24, help="shapes along the way (%(default)s)")
    add("--seed", type=natural, default=0, help="for new shapes (0)")
    add("--category", help="of new shapes, for a conditional model (any)")

    def scanning(add: Any, kind: str) -> None:
        add("run", type=Path, help=_RUN)
        add("--data", type=Path, required=True, help=f"a file or folder of {kind} scans")
        add("--split", choices=["train", "val", "test", "all"], help="of those scans (all)")
        add("--overwrite", action="store_true", help="replace the output files if they exist")
        picking(add)
        importing(add)

    add = command("complete", "fill in what partial scans lack")
    scanning(add, "partial")
    add("--out", type=Path, required=True, help="a folder; for one scan, a file of any --format")
    formatting(add)
    add("-n", "--count", type=natural, default=1, help="completions of each scan, up to 16 (1)")

    add = command("inspect", "say how unusual each scan is, and where")
    scanning(add, "whole")
    add("--out", type=Path, required=True, help="a .csv file, with a row for each scan")
    add("--deviations", type=Path, help="a folder for a PLY file each, coloured by deviation")
    add("--picture", type=Path, help="a .png file for the eight most unusual")
    add("--training", type=Path, help="the run's data, if the model is not calibrated yet")

    add = command("evaluate", "score a run's samples, or any model's, against real shapes")
    add("source", type=Path, help=f"{_RUN}, or a file or folder of samples")
    add("--reference", type=Path, required=True, help="real shapes that the model has not seen")
    add("--training", type=Path, help="the training shapes, for novelty and the floor")
    add("--json", type=Path, help="a file to save the report in")
    add("--overwrite", action="store_true", help="replace that file if it exists")
    add("--split", choices=["train", "val", "test", "all"], help="of the references (test, or val)")
    choosing(add)
    picking(add)
    add("-n", "--count", type=natural, help="samples (a file's; for a run, one for each reference)")
    add("--points", type=natural, help="points in each cloud (as many as the samples have)")
    add(
        "--normalization",
        choices=["none", "shape", "centered"],
        help="for a file of samples (none)",
    )
    add("--metrics", nargs="+", metavar="NAME", help="such as cd, emd, jsd or 1nna_cd (all)")
    purpose = "a classifier's run, for a Frechet distance; it may be given again"
    add("--extractor", dest="extractors", type=Path, action="append", default=[], help=purpose)
    add("--protocol", choices=["pointflow", "pvd"], help="score as that code base does")
    add("--tolerance", type=float, default=0.01, help="of the true EMD (0.01)")
    add("--repeats", type=natural, default=1, help="sets of samples to average over (1)")
    add("--reconstructions", action="store_true", help="score each reference against its own copy")
    add("--seed", type=natural, default=0, help="for the samples and the points (0)")
    importing(add)

    add = command("export", "write the model as a SavedModel, ONNX and TFLite, and check each")
    add("run", type=Path, help=_RUN)
    add("--out", type=Path, required=True, help="a new folder")
    sizing(add)
    orienting(add)
    importing(add)

    add = command("render", "draw a run's samples, or the clouds and meshes of a file or folder")
    add("source", type=Path, help=f"{_RUN}, or shapes")
    add("--out", type=Path, required=True, help="a .png file")
    drawing(add, 16)
    add("--meshes", action="store_true", help="make meshes of samples or clouds, and draw those")
    add("--columns", type=natural, help="shapes in each row (a square grid)")
    picking(add, columns="--table-columns")
    add("--size", type=natural, default=256, help="pixels for each shape (%(default)s)")
    add("--color", choices=["height", "density"], default="height", help="of each point (height)")
    add("--up", choices=_AXES, help="the axis that points up (the run's, or the format's)")
    add("--azimuth", type=int, default=35, help="degrees around that axis (%(default)s)")
    add("--elevation", type=int, default=25, help="degrees above the horizon (%(default)s)")
    add("--no-shadow", dest="shadow", action="store_false", help="leave the ground white")
    importing(add)

    command("info", "show the build and the devices, and check each GPU against the CPU")

    # Overrides may stand anywhere, but argparse fills a positional from one run of words only.
    arguments, rest = parser.parse_known_args(argv)
    if rest and ("overrides" not in arguments or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.overrides += rest
    if arguments.command == "prepare":
        if (arguments.source is None) == (arguments.data is None):
            parser.error("prepare needs one file or folder to read")
        arguments.source = vars(arguments).pop("data") or arguments.source
    return arguments
