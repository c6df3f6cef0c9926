"""The commands that complete scans and look for faults in them."""

import contextlib
import csv
import heapq
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pcgen_tf import models, viz
from pcgen_tf.cli.console import say
from pcgen_tf.cli.outputs import require_writable
from pcgen_tf.cli.shape_output import ShapeOutput
from pcgen_tf.data import resample
from pcgen_tf.data.catalog import Shape
from pcgen_tf.data.encoding import encoded_deviations
from pcgen_tf.data.formats.choice import Choice
from pcgen_tf.data.names import without_shared_folders
from pcgen_tf.data.scanning import Reading
from pcgen_tf.data.sources import Source, open_source
from pcgen_tf.data.stamps import INSPECTION_COLUMNS, Stamp
from pcgen_tf.data.writing import suffix_of, unique_stems
from pcgen_tf.errors import InputError, require_at_least, require_at_most
from pcgen_tf.files import new_path
from pcgen_tf.progress import progress_bar
from pcgen_tf.runs import calibration, folder, plugins
from pcgen_tf.scans.completion import MOST_COMPLETIONS
from pcgen_tf.scans.inspection import Inspection
from pcgen_tf.viz.colours import deviation_colours

_SHOWN, _DRAWN_POINTS = 8, 2**14


def complete(
    run: Path,
    data: Path,
    out: Path,
    count: int,
    split: str | None,
    overwrite: bool,
    imports: list[str],
    choice: Choice,
    **form: Any,
) -> None:
    require_at_least(1, count=count)
    require_at_most(MOST_COMPLETIONS, count=count)
    output = ShapeOutput(out, overwrite, points=None, **form)
    source, picture = open_source(data, choice), out.resolve().with_suffix(".png")
    require_writable([out, picture], overwrite, [source])
    if suffix_of(out) in (".npy", ".h5", ".hdf5"):
        raise InputError("Completed scans differ in size, so they fit no array; name a folder.")
    plugins.import_modules(imports)
    if not isinstance(model := folder.load_shape_model(run), models.VAE):
        raise InputError(f"Completing needs a VAE, and {run} holds a {type(model).__name__}.")
    scans = _scans(source, split)
    output.check(count * len(scans))
    names = stems = unique_stems([scan.name for scan in scans])
    if count > 1:
        names = [f"{stem}_{number + 1}" for stem in stems for number in range(count)]
    firsts = range(0, count * min(len(scans), _SHOWN), count)
    made = output.write(model, _completed(model, scans, count), len(names), names, firsts)
    given = [resample(x.points, min(len(x.points), _DRAWN_POINTS)) for x in scans[:_SHOWN]]
    grid = viz.render_grid([*given, *made.values()], len(given), up=source.up)
    viz.save_picture(grid, picture, overwrite)
    say(f"Wrote {len(names)} completions to {out}; {picture} shows some below their scans.")


def inspect(
    run: Path,
    data: Path,
    out: Path,
    deviations: Path | None,
    picture: Path | None,
    training: Path | None,
    split: str | None,
    overwrite: bool,
    imports: list[str],
    choice: Choice,
) -> None:
    for path, suffix in (out, ".csv"), (picture, ".png"), (deviations, ""):
        if path and suffix_of(path) != suffix:
            raise InputError(
                f"Cannot write {path}: name a {suffix + ' file' if suffix else 'folder'}."
            )
    source = open_source(data, choice)
    sources = [source] if training is None else [source, open_source(training, choice)]
    require_writable(filter(None, [out, deviations, picture]), overwrite, sources)
    plugins.import_modules(imports)
    if not isinstance(model := folder.load_shape_model(run), models.AutoEncoder):
        raise InputError(f"Inspecting needs an encoder, and {run} holds a {type(model).__name__}.")
    if training is not None:
        calibration.calibrate(model, run, sources[1])
    scans = _scans(source, split)
    names, found = without_shared_folders(scan.name for scan in scans), []
    for number in progress_bar(len(scans), "Inspecting: ", delay=2):
        found += model.inspect([scans[number].points], [names[number]])
    strangest = heapq.nlargest(_SHOWN, range(len(found)), key=lambda row: found[row].unusual)
    with contextlib.ExitStack() as drafts:
        _write_table(found, drafts.enter_context(new_path(out, overwrite)))
        if deviations:
            _write_deviations(scans, found, drafts.enter_context(new_path(deviations)), source.up)
        if picture:
            tiles = [_drawn(scans[row], found[row], source.up) for row in strangest]
            viz.save_picture(np.hstack(tiles), picture, overwrite)
    say(f"Wrote a row for each of {len(found)} scans to {out}. The most unusual are:")
    for row in strangest:
        say(f"{found[row].unusual:6.1f}  {found[row].name}")


def _scans(source: Source, split: str | None) -> list[Shape]:
    return source.first_shapes(split or "all", None, Reading(progress=True))


def _completed(model: models.VAE, scans: list[Shape], count: int) -> Iterator[Any]:
    for scan in scans:
        try:
            yield model.complete(scan.points, count)
        except InputError as error:
            raise InputError(f"{scan.name}: {error}") from None


def _write_table(found: list[Inspection], path: Path) -> None:
    # The mark tells a spreadsheet that the names are UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        table = csv.writer(file)
        table.writerow([*INSPECTION_COLUMNS, *(f"z{k}" for k in range(len(found[0].latent)))])
        for each in found:
            numbers = each.unusual, each.mean_deviation, each.largest_deviation
            scores, latent = ([f"{x:.6g}" for x in part] for part in (numbers, each.latent))
            table.writerow([_as_text(each.name), *scores, _as_text(each.nearest), *latent])


def _as_text(name: str) -> str:
    """Keeps a spreadsheet from taking a name for a formula, a number or a date."""
    is_plain = re.match(r"[^\W\d]", name) or re.fullmatch(r"\w.*\.[a-zA-Z]\w+(, shape \d+)?", name)
    # Some spreadsheets start a new cell after a semicolon or a tab.
    return re.sub(r"(?<=[;\t\r\n])(?=[\s=+@-])", "_", name if is_plain else f"./{name}")


def _write_deviations(scans: list[Shape], found: list[Inspection], draft: Path, up: str) -> None:
    draft.mkdir()
    stems, stamp = unique_stems([scan.name for scan in scans]), Stamp(up, generated=True).text()
    for scan, each, stem in zip(scans, found, stems, strict=True):
        colours = deviation_colours(each.deviations, scan.points)
        content = encoded_deviations(scan.points, each.deviations, colours, stamp)
        (draft / f"{stem}.ply").write_bytes(content)


def _drawn(scan: Shape, found: Inspection, up: str) -> np.ndarray:
    rows = np.random.default_rng(0).permutation(len(scan.points))[:_DRAWN_POINTS]
    colours = deviation_colours(found.deviations[rows], scan.points)
    return viz.render(scan.points[rows], up=up, colours=colours)
