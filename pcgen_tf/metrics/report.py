"""Scores, with all that is needed to compare them with others."""

import dataclasses
import json
import os
import statistics
from collections.abc import Sequence
from typing import Any, Self

from pcgen_tf.errors import as_lines
from pcgen_tf.files import new_path

# The name, the format of the value, and how to read it.
_ROWS = {
    "mmd_cd": ("MMD (Chamfer)", ".4g", "lower is better"),
    "cov_cd": ("Coverage (Chamfer)", ".1%", "higher is better"),
    "1nna_cd": ("1-NNA (Chamfer)", ".1%", "50% is ideal"),
    "mmd_emd": ("MMD (EMD)", ".4g", "lower is better"),
    "cov_emd": ("Coverage (EMD)", ".1%", "higher is better"),
    "1nna_emd": ("1-NNA (EMD)", ".1%", "50% is ideal"),
    "jsd": ("JSD", ".4g", "lower is better"),
    "fpd_max": ("FPD-Max", ".4g", "lower is better"),
    "fpd_mix": ("FPD-Mix", ".4g", "lower is better"),
    "fgd": ("FGD", ".4g", "lower is better"),
    "novelty": ("Novelty", ".2f", "near 1 is right, near 0 is copying"),
    "thickness": ("Thickness", ".2f", "1 is the references', more is fuzz"),
    "strays": ("Strays", ".2%", "lower is better"),
    "clumping": ("Clumping", ".3f", "should be near the references'"),
    "reference_clumping": ("Clumping of references", ".3f", ""),
    "chamfer": ("Chamfer", ".4g", "lower is better"),
    "emd": ("EMD", ".4g", "lower is better"),
    "hausdorff": ("Hausdorff", ".4g", "lower is better"),
    "f_score": ("F-score", ".3f", "higher is better"),
}


def meaning_of(score: str) -> str | None:
    """Names a score and says how to read it; or returns None, if it is not one of ours."""
    if score not in _ROWS:
        return None
    title, _, reading = _ROWS[score]
    return f"{title}: {reading}."


@dataclasses.dataclass
class Report:
    """Scores and how they were made. It prints as a table.

    Args:
        scores: Fractions, not percentages.
        standard_errors: For those scores that have one.
        floor: The same scores for real training shapes: the best that can be expected.
        protocol: How the scores were made.
        warnings: Why they may mislead.
        spreads: In a mean over several sets of samples, each score's standard deviation.
    """

    scores: dict[str, float]
    standard_errors: dict[str, float]
    floor: dict[str, float]
    protocol: dict[str, Any]
    warnings: list[str]
    spreads: dict[str, float] = dataclasses.field(default_factory=dict)

    @classmethod
    def mean_of(cls, reports: Sequence[Self]) -> Self:
        """Averages sets of samples against the same references; the floor is the first's."""
        first = reports[0]
        if len(reports) == 1:
            return first
        names = [name for name in first.scores if all(name in x.scores for x in reports)]
        each = {name: [report.scores[name] for report in reports] for name in names}
        return dataclasses.replace(
            first,
            scores={name: statistics.fmean(values) for name, values in each.items()},
            spreads={name: statistics.stdev(values) for name, values in each.items()},
            protocol={**first.protocol, "sample_sets": len(reports)},
            warnings=list(dict.fromkeys(x for report in reports for x in report.warnings)),
        )

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes it as JSON."""
        with new_path(path, overwrite) as draft:
            draft.write_text(json.dumps(self.to_dict(), indent=2) + "\n")

    def __str__(self) -> str:
        rows = [["", "score", "spread" if self.spreads else "", "floor" if self.floor else "", ""]]
        for key, score in self.scores.items():
            name, style, reading = _ROWS.get(key, (key, ".4g", "lower is better"))
            shown, rough = format(score, style), style.replace("4g", "2g")
            if key in self.standard_errors:
                shown += f" +- {self.standard_errors[key]:{rough}}"
            floor = format(self.floor[key], style) if key in self.floor else ""
            spread = format(self.spreads[key], rough) if self.spreads else ""
            rows.append([name, shown, spread, floor, reading])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        facts = [f"{key}: {value}" for key, value in self.protocol.items() if value is not None]
        return as_lines([*table, "", *facts, *(f"warning: {each}" for each in self.warnings)])
