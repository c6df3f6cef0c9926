"""The distances between whole clouds, each as a source of tables to search."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from pcgen_tf import ops
from pcgen_tf.cores import usable_cores
from pcgen_tf.metrics.chamfer_bounds import chamfer_bounds
from pcgen_tf.metrics.search import BOUNDED, GUESSED, SOLVED, Table
from pcgen_tf.ops import gpu_check, set_kernels
from pcgen_tf.ops.set_kernels import Solved
from pcgen_tf.portions import in_parts
from pcgen_tf.progress import progress_bar

# Each call is kept to about a second, so that progress shows.
_SOLVED_POINTS_PER_CORE, _GPU_POINTS = 2**17, 2**22
_POOLED_POINTS, _TARGETS_PER_CORE = 2**20, 128
# As shares of a solve.
_BOUND_WORK, _LOOKALIKE_WORK = 0.1, 0.03
_POINTS_WORTH_BOUNDING = 96
_APPROX_ROUNDING = 1e-3
# Chamfer's bounds repay their cost from so many points in a cloud, and pairs for each cloud.
_CHAMFER_POINTS, _CHAMFER_PAIRS_EACH = 512, 200
# If they leave more than this share of the pairs open, a whole table is quicker than solving those.
_MOST_CHAMFER_OPEN = 0.06


def on_gpu() -> bool:
    return bool(gpu_check.checked_gpus(xla=False))


class Distance:
    """A distance among `clouds` [n, N, 3] that solves batches of pairs with an op."""

    slack = 0.0

    def __init__(self, clouds: np.ndarray) -> None:
        self.clouds = clouds
        self._gpu = on_gpu()
        self.least_batch = 1024 if self._gpu else 32

    def table(self, rows: range, columns: range, label: str = "") -> Table:
        raise NotImplementedError

    def measure(self, a: tf.Tensor, b: tf.Tensor, cutoffs: np.ndarray) -> tuple[tf.Tensor, ...]:
        """Costs, which are infinite past the cutoff, and lower bounds."""
        raise NotImplementedError

    def bound(self, pairs: np.ndarray, cutoffs: np.ndarray) -> np.ndarray | None:
        return None

    def solve(self, pairs: np.ndarray, cutoffs: np.ndarray, lookalikes: list[np.ndarray]) -> Solved:
        results = []
        for part in self._parts(np.ones(len(pairs))):
            a, b = (tf.gather(self._on_device, side) for side in pairs[part].T)
            results.append(self.measure(a, b, cutoffs[part]))
        costs, bounds = np.concatenate(results, axis=1)
        return Solved(costs, bounds, np.empty(0, np.float32))

    @functools.cached_property
    def _on_device(self) -> tf.Tensor:
        return tf.identity(self.clouds)

    def _parts(self, work: np.ndarray) -> Iterator[slice]:
        """Cuts a list of tasks into calls. A solve is one unit of work."""
        cores = usable_cores()
        points = _GPU_POINTS if self._gpu else cores * _SOLVED_POINTS_PER_CORE
        calls = (np.cumsum(work) - work) // max(points / self.clouds.shape[1], cores)
        ends = [0, *(np.flatnonzero(np.diff(calls)) + 1), len(work)]
        return itertools.starmap(slice, itertools.pairwise(ends))

    def _new_table(self, values: np.ndarray, known: int, rows: range, columns: range) -> Table:
        state = np.full(values.shape, known, np.int8)
        return Table(values, state, self, np.array(rows), np.array(columns))


class Chamfer(Distance):
    """In its tables, the least value of each row and of each column is solved already."""

    def table(self, rows: range, columns: range, label: str = "") -> Table:
        points = self.clouds.shape[1]
        pairs_each = len(rows) * len(columns) / (len(rows) + len(columns))
        if not self._gpu and points >= _CHAMFER_POINTS and pairs_each >= _CHAMFER_PAIRS_EACH:
            table = self._from_bounds(rows, columns, label)
            if table is not None:
                return table
        return self._new_table(self.all_pairs(rows, columns, label), SOLVED, rows, columns)

    def all_pairs(self, rows: range, columns: range, label: str = "") -> np.ndarray:
        a, b = self._some(rows), self._some(columns)
        ways = 1 if self._gpu or rows == columns else 2
        with progress_bar(ways * len(a) * len(b), label, bool(label), delay=2) as bar:
            if self._gpu:
                return self._by_op(rows, columns, bar.update)
            there = _one_way(a, b, bar.update)
            return np.asarray(there + (there if rows == columns else _one_way(b, a, bar.update)).T)

    def _from_bounds(self, rows: range, columns: range, label: str) -> Table | None:
        """Returns None if the bounds rule out too few pairs, as for a collapsed model."""
        bounds = chamfer_bounds(self._some(rows), None if rows == columns else self._some(columns))
        table = self._new_table(bounds, BOUNDED, rows, columns)
        likeliest = np.zeros(bounds.shape, bool)
        likeliest[np.arange(len(rows)), bounds.argmin(axis=1)] = True
        likeliest[bounds.argmin(axis=0), np.arange(len(columns))] = True
        table.solve_all(likeliest)
        best = [each.nearest_solved().distances for each in (table, table.transposed())]
        open_ = table.values <= np.maximum(best[0][:, None], best[1])
        if open_.mean() > _MOST_CHAMFER_OPEN:
            return None
        table.solve_all(open_, label)
        return table

    def _some(self, places: range) -> np.ndarray:
        return self.clouds[places.start : places.stop]

    def measure(self, a: tf.Tensor, b: tf.Tensor, cutoffs: np.ndarray) -> tuple[tf.Tensor, ...]:
        return (ops.chamfer_distance(a, b),) * 2

    def _by_op(self, rows: range, columns: range, advance: Callable[[int], object]) -> np.ndarray:
        values = np.zeros((len(rows), len(columns)), np.float32)
        needed = np.ones_like(values, bool)
        places = np.argwhere(np.triu(needed, 1) if rows == columns else needed)
        for part in self._parts(np.full(len(places), _BOUND_WORK)) if len(places) else ():
            pairs = places[part] + (rows.start, columns.start)
            values[*places[part].T] = self.solve(pairs, np.zeros(len(pairs)), []).costs
            advance(2 * len(pairs) if rows == columns else len(pairs))
        return values + values.T if rows == columns else values


def _one_way(
    sources: np.ndarray, targets: np.ndarray, advance: Callable[[int], object]
) -> np.ndarray:
    def measured(pool: np.ndarray, some: np.ndarray) -> np.ndarray:
        means = set_kernels.chamfer_table(pool, some)
        advance(means.size)
        return means

    pools = in_parts(sources, max(_POOLED_POINTS // sources.shape[1], 1))
    groups = in_parts(targets, _TARGETS_PER_CORE * usable_cores())
    return np.block([[measured(pool, some) for some in groups] for pool in pools])


class EarthMovers(Distance):
    """The true EMD. Most of the tolerance is kept back for telling look-alikes apart."""

    def __init__(self, clouds: np.ndarray, tolerance: float) -> None:
        super().__init__(clouds)
        self._tolerance = tolerance / 5
        self.slack = tolerance
        self._profiles = np.stack([set_kernels.profile(cloud) for cloud in clouds])

    def table(self, rows: range, columns: range, label: str = "") -> Table:
        table = self._new_table(self.sliced_bounds(rows, columns), GUESSED, rows, columns)
        if not self._gpu and rows != columns:
            table.likeness = self.sliced_bounds(rows, rows), self.sliced_bounds(columns, columns)
        return table

    def sliced_bounds(self, rows: range, columns: range) -> np.ndarray:
        return set_kernels.sliced_bounds(self._profiles[rows], self._profiles[columns])

    def measure(self, a: tf.Tensor, b: tf.Tensor, cutoffs: np.ndarray) -> tuple[tf.Tensor, ...]:
        _, costs, bounds = ops.match_points(a, b, self._tolerance, cutoff=cutoffs)
        return tf.where(bounds >= cutoffs, np.inf, costs), bounds

    def bound(self, pairs: np.ndarray, cutoffs: np.ndarray) -> np.ndarray | None:
        if self._gpu or self.clouds.shape[1] < _POINTS_WORTH_BOUNDING:
            return None
        parts = self._parts(np.full(len(pairs), _BOUND_WORK))
        return np.concatenate(
            [set_kernels.coarse_bounds(self._prepared, pairs[p], cutoffs[p]) for p in parts]
        )

    def solve(self, pairs: np.ndarray, cutoffs: np.ndarray, lookalikes: list[np.ndarray]) -> Solved:
        if self._gpu:
            return super().solve(pairs, cutoffs, lookalikes)
        # Look-alikes that are all but equal to the candidate need only the triangle inequality.
        priced, apart = list(lookalikes), [np.empty(0, np.float32)] * len(pairs)
        for k in np.flatnonzero(list(map(len, lookalikes))):
            apart[k] = self._all_but_equal(pairs[k], lookalikes[k])
            priced[k] = lookalikes[k][np.isinf(apart[k])]
        work = 1 + _LOOKALIKE_WORK * np.array(list(map(len, priced)))
        settings = self._tolerance, self.slack
        results = [
            set_kernels.solve(self._prepared, pairs[part], cutoffs[part], priced[part], *settings)
            for part in self._parts(work)
        ]
        costs, bounds, from_prices = map(np.concatenate, zip(*results, strict=True))
        others = bounds.repeat(list(map(len, apart))) - np.concatenate(apart)
        others[np.isinf(others)] = from_prices
        return Solved(costs, bounds, others)

    def _all_but_equal(self, pair: np.ndarray, lookalikes: np.ndarray) -> np.ndarray:
        """Says how far each look-alike's points are from the candidate's in turn; or infinity."""

        def apart(some: np.ndarray) -> np.ndarray:
            offsets = self.clouds[some] - self.clouds[pair[1]]
            return np.asarray(np.sqrt(np.einsum("cnd,cnd->cn", offsets, offsets)).mean(axis=1))

        near = self.slack / 2 * set_kernels.sliced_bounds(*self._profiles[pair, None])[0, 0]
        if apart(lookalikes[:1]) > near:
            return np.full(len(lookalikes), np.inf, np.float32)
        gaps = apart(lookalikes)
        return np.where(gaps > near, np.inf, gaps)

    @functools.cached_property
    def _prepared(self) -> np.ndarray:
        return set_kernels.prepare(self.clouds)


class ApproxMatch(Distance):
    """The literature's stand-in for the EMD, which is not symmetric.

    It moves all or nearly all of the mass, so the EMD's bounds give bounds on it too.
    """

    def __init__(self, clouds: np.ndarray, squared: bool) -> None:
        super().__init__(clouds)
        self._squared = squared
        self._guide = EarthMovers(clouds, 0)
        centre = clouds.mean(axis=(0, 1), dtype=np.float64)
        self._radii = np.array([np.linalg.norm(x - centre, axis=1).max() for x in clouds])

    def table(self, rows: range, columns: range, label: str = "") -> Table:
        spans = self._radii[rows, None] + self._radii[columns]
        bounds = self._bounds_from(self._guide.sliced_bounds(rows, columns), spans)
        table = self._new_table(bounds, GUESSED, rows, columns)
        # PointFlow puts the reference first, and within a set the cloud being labelled second.
        table.row_first = rows != columns
        return table

    def measure(self, a: tf.Tensor, b: tf.Tensor, cutoffs: np.ndarray) -> tuple[tf.Tensor, ...]:
        return (ops.approx_match_cost(a, b, self._squared),) * 2

    def bound(self, pairs: np.ndarray, cutoffs: np.ndarray) -> np.ndarray | None:
        spans = self._radii[pairs].sum(axis=1)
        of_emd = np.sqrt(cutoffs) if self._squared else cutoffs + _left_behind(spans) * spans
        bounds = self._guide.bound(pairs, of_emd)
        return None if bounds is None else self._bounds_from(bounds, spans)

    def _bounds_from(self, of_emd: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """No point of a pair is further than its span from any point of the other cloud."""
        # With squares, a last round moves all that is left.
        bounds = of_emd**2 if self._squared else of_emd - _left_behind(spans) * spans
        return np.asarray(np.maximum(bounds * (1 - _APPROX_ROUNDING), 0), np.float32)


def _left_behind(spans: np.ndarray) -> np.ndarray:
    """Returns the greatest share of the mass that PointFlow's nine rounds may not move.

    In a round of sharpness s, offers depart from the room that is left by a factor of at most
    exp(s * span^2), so at most a share tanh(s * span^2 / 4) of them is turned down.
    """
    return np.asarray(np.prod([np.tanh(s * spans**2 / 4) for s in (16, 4, 1, 0.25)], axis=0))
