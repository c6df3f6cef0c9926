"""Nearest neighbours among clouds, from as few of their distances as proof allows."""

import dataclasses
import math
from typing import NamedTuple, Protocol, Self

import numpy as np

from pcgen_tf.ops.set_kernels import Solved
from pcgen_tf.progress import progress_bar

# How much is known of a pair. The steps from BOUNDED up count bounds from look-alikes' prices.
GUESSED, BOUNDED, SPENT, SOLVED = 0, 1, 4, 5
# A cloud looks like a candidate if it is this much nearer to that than the query is.
_LOOKALIKE = 0.3
# A distance is seldom more than this many times its bound. Only speed depends on these two.
_USUAL_SHORTFALL = 1.12
_SOLVED_AT_A_TIME = 4096


class Solver(Protocol):
    """Works on pairs [count, 2] of cloud numbers."""

    # Enough pairs to keep the device busy.
    least_batch: int
    # A look-alike is passed over unless it may be nearer by more than this share.
    slack: float

    def bound(self, pairs: np.ndarray, cutoffs: np.ndarray) -> np.ndarray | None:
        """Returns lower bounds, or None if there is nothing cheaper than solving."""

    def solve(
        self, pairs: np.ndarray, cutoffs: np.ndarray, lookalikes: list[np.ndarray]
    ) -> Solved: ...


class Nearest(NamedTuple):
    columns: np.ndarray
    distances: np.ndarray


@dataclasses.dataclass
class Table:
    """The distances from some clouds (the rows) to others, worked out as questions need them.

    Args:
        values: The distance where `known` is SOLVED, else a lower bound.
        rows: The solver's numbers for the clouds; `columns` likewise.
        row_first: Whether a row's cloud is the distance's first argument; None if either may be.
        likeness: How far apart the rows' clouds are from each other, and the columns'; roughly.
    """

    values: np.ndarray
    known: np.ndarray
    solver: Solver
    rows: np.ndarray
    columns: np.ndarray
    row_first: bool | None = None
    likeness: tuple[np.ndarray, np.ndarray] | None = None

    def __post_init__(self) -> None:
        self._within = np.array_equal(self.rows, self.columns)
        if self._within:
            np.fill_diagonal(self.values, np.inf)
            np.fill_diagonal(self.known, SOLVED)

    def transposed(self) -> Self:
        """Returns a view: what either learns, both know."""
        return type(self)(
            self.values.T,
            self.known.T,
            self.solver,
            self.columns,
            self.rows,
            None if self.row_first is None else not self.row_first,
            self.likeness and self.likeness[::-1],
        )

    def nearest(self, label: str = "") -> Nearest:
        self._search(np.full(len(self.rows), np.inf, np.float32), False, label)
        return self.nearest_solved()

    def nearest_solved(self) -> Nearest:
        """Returns each row's nearest among the pairs that have been solved so far."""
        solved = self._solved()
        return Nearest(solved.argmin(axis=1), solved.min(axis=1))

    def has_nearer(self, limits: np.ndarray, label: str = "") -> np.ndarray:
        """Says for each row whether any column is nearer than its limit."""
        self._search(limits, True, label)
        return np.asarray(self._solved().min(axis=1) < limits)

    def solve_all(self, wanted: np.ndarray, label: str = "") -> None:
        """Solves the pairs that a mask names."""
        wanted = wanted & (self.known != SOLVED)
        if self._within and self.row_first is None:
            wanted = np.triu(wanted | wanted.T)
        rows, columns = np.nonzero(wanted)
        with progress_bar(len(rows), label, bool(label), delay=2) as bar:
            for first in range(0, len(rows), _SOLVED_AT_A_TIME):
                some = (
                    rows[first : first + _SOLVED_AT_A_TIME],
                    columns[first : first + _SOLVED_AT_A_TIME],
                )
                count = len(some[0])
                self._solve(*some, np.full(count, np.inf), [np.empty(0, int)] * count)
                bar.update(count)

    def _solved(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.where(self.known[rows] == SOLVED, self.values[rows], np.inf)

    def _search(self, limits: np.ndarray, any_will_do: bool, label: str) -> None:
        """Searches in rounds, so that the result does not depend on the threads' timing."""
        active = np.arange(len(self.rows))
        with progress_bar(0, label, bool(label), delay=2) as bar:
            while True:
                best = np.minimum(self._solved(active).min(axis=1), limits[active])
                keys, known = self.values[active], self.known[active]
                undecided = (known != SOLVED) & (keys < best[:, None])
                if any_will_do:
                    undecided &= (best >= limits[active])[:, None]
                    # A pair that has passed its bound is the likeliest to end the search.
                    keys[known != GUESSED] = -np.inf
                busy = undecided.any(axis=1)
                # Rows end together, so progress is in pairs: of those that a first solve left open.
                left = int(undecided.sum())
                if np.isinf(best).any() or not bar.total:
                    bar.total = left + bar.n
                bar.update(bar.total - left - bar.n)
                if not busy.any():
                    return
                active = active[busy]
                self._round(active, best[busy], np.where(undecided, keys, np.inf)[busy])

    def _round(self, active: np.ndarray, best: np.ndarray, keys: np.ndarray) -> None:
        """Learns more about each active row's most promising columns: those of lowest key."""
        width = min(math.ceil(self.solver.least_batch / len(active)), keys.shape[1])
        chosen = keys.argmin(axis=1)[:, None] if width == 1 else keys.argsort(axis=1)[:, :width]
        places, ranks = np.nonzero(np.take_along_axis(keys, chosen, 1) < np.inf)
        rows, columns = active[places], chosen[places, ranks]
        lookalikes = self._lookalikes(rows, columns, keys, places)
        # A row's later picks wait while its first is about to bound its look-alikes.
        crowded = np.array([len(each) > 0 for each in lookalikes])
        due = (ranks == 0) | ~crowded
        cheap = due & ~crowded & (self.known[rows, columns] == GUESSED)
        closest = np.where(self.known[active] == GUESSED, np.inf, keys).min(axis=1)
        likely_best = np.where(best < np.inf, best, _USUAL_SHORTFALL * closest)[places]
        bounds = self.solver.bound(self._pairs(rows[cheap], columns[cheap]), likely_best[cheap])
        if bounds is not None:
            self._learn(rows[cheap], columns[cheap], bounds, BOUNDED)
            due &= ~cheap & (ranks == 0)
        picks = np.flatnonzero(due)
        if len(picks):
            others = [lookalikes[pick] for pick in picks]
            self._solve(rows[picks], columns[picks], best[places[picks]], others)

    def _lookalikes(
        self, rows: np.ndarray, columns: np.ndarray, keys: np.ndarray, places: np.ndarray
    ) -> list[np.ndarray]:
        """For each pair, returns the undecided columns that look like its own.

        Its keys are at `places`.
        """
        found: list[np.ndarray] = [np.empty(0, int)] * len(rows)
        if self.likeness is not None:
            alike = self.likeness[1][columns] < _LOOKALIKE * self.values[rows, columns, None]
            alike[np.arange(len(rows)), columns] = False
            for pick in np.flatnonzero(alike.any(axis=1)):
                open_ = (keys[places[pick]] < np.inf) & (self.known[rows[pick]] < SPENT)
                found[pick] = np.flatnonzero(alike[pick] & open_)
        return found

    def _solve(
        self, rows: np.ndarray, columns: np.ndarray, cutoffs: np.ndarray, others: list[np.ndarray]
    ) -> None:
        costs, bounds, other_bounds = self.solver.solve(
            self._pairs(rows, columns), cutoffs, [self.columns[each] for each in others]
        )
        their_rows, their_columns = rows.repeat(list(map(len, others))), np.concatenate(others)
        self._learn(
            their_rows,
            their_columns,
            other_bounds * (1 + self.solver.slack),
            np.minimum(self.known[their_rows, their_columns] + 1, SPENT),
        )
        done = costs < np.inf
        self._learn(rows[~done], columns[~done], np.maximum(bounds, cutoffs)[~done], BOUNDED)
        self._learn(rows[done], columns[done], costs[done], SOLVED)

    def _pairs(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        pairs = np.stack([self.rows[rows], self.columns[columns]], axis=1)
        return pairs[:, ::-1] if self.row_first is False else pairs

    def _learn(
        self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, known: np.ndarray | int
    ) -> None:
        places = [(rows, columns)]
        if self._within and self.row_first is None:
            places.append((columns, rows))
        for at in places:
            learned = np.where(known == SOLVED, values, np.maximum(values, self.values[at]))
            self.values[at] = np.where(self.known[at] == SOLVED, self.values[at], learned)
            self.known[at] = np.maximum(self.known[at], known)
