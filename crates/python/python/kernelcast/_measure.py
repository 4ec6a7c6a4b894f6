"""Measures a kernel in rounds, each where the model of the rounds before is least sure."""

from __future__ import annotations

import math
import pathlib
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import _candidates, _frames, _native
from ._models import Models, Path, _opened, _tables, _warn
from ._native import KernelcastError
from ._sweep_file import Cells, SweepFile

# The first round takes half the budget, within these limits. A model of fewer rows says little of where it is unsure.
MIN_FIRST_ROUND, MAX_FIRST_ROUND = 20, 40
# Each later round adds this share of the rows so far. Smaller rounds cost more fits, and choose no better.
GROWTH = 0.75
# So many failures in a row mean that the benchmark is broken, or the GPU is.
MAX_FAILURES_IN_A_ROW = 12


def measure(
    bench: Callable[..., Any],
    candidates: Any,
    *,
    budget: int,
    out: Path,
    device: str | None = None,
    op: str | None = None,
    donors: Models | Path | None = None,
    target_error: float | None = None,
    progress: bool = True,
    **layout: object,
) -> Any:
    """Measures up to `budget` of the candidates, and returns the rows, which `train` takes.

    `bench` gets a configuration's columns as keywords, and returns milliseconds. `candidates` is a frame, a list of
    dicts, or a dict of lists to combine. Rows go to the CSV file `out` at once, and those that are there already count
    toward the budget. It stops early once the mean error to expect is under `target_error`, a share such as 0.05.
    `layout` takes `train`'s options, such as flops and bytes.
    """
    if budget < 1 or not (target_error is None or 0 < target_error < 1):
        raise KernelcastError("expected a budget of at least 1, and a target_error between 0 and 1")
    for name in layout.keys() & {"unit", "target"}:
        raise TypeError(f"unexpected option {name!r}; the benchmark returns milliseconds")
    configurations = _candidates.configurations(candidates)
    call = _candidates.caller(bench, configurations[0])
    run = _Run(call, configurations, _shared_cells(configurations[0], device, op, layout), pathlib.Path(out), progress)
    planner = _native.Planner(_tables(run.table(), {**layout, "op": op}), _opened(donors))
    _warn([*run.file.messages, *planner.warnings])

    first_round = min(max(budget // 2, MIN_FIRST_ROUND), MAX_FIRST_ROUND)
    while True:
        done = len(run.file.rows)
        count = max(min(budget - done, max(first_round - done, int(GROWTH * done))), 0)
        planned, wild, error = planner.round(*run.history(), count)
        if error is not None:
            run.tell(f"{done} of {budget} rows, {len(run.file.failed)} failed; expect an error of about {error:.1%}")
        run.measure_again(wild)
        is_good_enough = (
            target_error is not None and error is not None and done >= MIN_FIRST_ROUND and error <= target_error
        )
        if is_good_enough or not planned:
            break
        run.measure_round(planner, planned, budget)
    if done < budget and not is_good_enough:
        _warn([f"stopped at {done} of {budget} rows: the other candidates failed, or are like those that did"])
    return run.rows_like(candidates)


def _shared_cells(
    first: Mapping[str, Any], device: str | None, op: str | None, layout: Mapping[str, Any]
) -> dict[str, Any]:
    """What every row of the file gets, so that `train` needs no options."""
    cells = {name: value for name, value in layout.get("set", {}).items() if name not in first}
    if device is not None:
        cells["device"] = device
    if op is not None and "op_name" not in first and "op" not in first:
        cells["op_name"] = op
    return cells


class _Run:
    """The candidates, and what became of those that were tried. A candidate is known by its index."""

    def __init__(
        self,
        call: Callable[[dict[str, Any]], Any],
        configurations: list[dict[str, Any]],
        shared: Mapping[str, Any],
        out: pathlib.Path,
        progress: bool,
    ) -> None:
        self.call, self.configurations, self.progress = call, configurations, progress
        self.file = SweepFile(out, list({**shared, **configurations[0]}))
        self.cells: list[Cells] = []
        for configuration in configurations:
            row = {**configuration, **shared}
            self.cells.append(tuple(_frames.text(row[name]) for name in self.file.columns))
        self.indices = {_candidates.identity(cells): index for index, cells in enumerate(self.cells)}
        # The file may have rows of other candidates. They inform the model too.
        for cells in [*(cells for cells, _ in self.file.rows), *self.file.failed]:
            if self.indices.setdefault(_candidates.identity(cells), len(self.cells)) == len(self.cells):
                self.cells.append(cells)
        self.varies = [len(set(column)) > 1 for column in zip(*self.cells)]
        self.failures_in_a_row = 0

    def table(self) -> dict[str, Any]:
        return {name: np.array(cells, object) for name, cells in zip(self.file.columns, zip(*self.cells))}

    def index(self, cells: Cells) -> int:
        return self.indices[_candidates.identity(cells)]

    def history(self) -> tuple[list[tuple[int, float]], list[int]]:
        return [(self.index(cells), ms) for cells, ms in self.file.rows], [*map(self.index, self.file.failed)]

    def measure_round(self, planner: _native.Planner, planned: list[tuple[int, float, float]], budget: int) -> None:
        worth_trying = [index for index, _, _ in planned]
        for index, low_ms, high_ms in planned:
            if index not in worth_trying:
                continue
            try:
                latency_ms = self._time(index)
            except Exception as error:  # noqa: BLE001
                self._fail(index, error)
                worth_trying = planner.worth_trying(*self.history(), worth_trying)
                continue
            self.failures_in_a_row = 0
            self.file.add(self.cells[index], latency_ms)
            if self.progress and sys.stderr.isatty():
                print(f"{len(self.file.rows)} of {budget} rows", end="\r", file=sys.stderr, flush=True)
            if not low_ms <= latency_ms <= high_ms:
                self._measure_again(len(self.file.rows) - 1, math.sqrt(low_ms * high_ms))

    def measure_again(self, wild: list[int]) -> None:
        twice = set(map(self.index, self.file.measured_twice))
        for row, (index, _) in enumerate(self.history()[0]):
            if index in wild and index not in twice and index < len(self.configurations):
                # Whatever disturbs a run makes it slower.
                self._measure_again(row, expected_ms=1e-15)

    def _measure_again(self, row: int, expected_ms: float) -> None:
        """Keeps the reading that is nearer to the expected one, and logs the other."""
        cells, first_ms = self.file.rows[row]
        try:
            second_ms = self._time(self.index(cells))
        except Exception as error:  # noqa: BLE001
            _warn([f"{self._describe(self.index(cells))} looks wild, and failed when it was measured again: {error!r}"])
            second_ms = first_ms
        kept_ms, other_ms = sorted((first_ms, second_ms), key=lambda ms: abs(math.log(ms / expected_ms)))
        self.file.add_second_reading(row, kept_ms, other_ms)

    def _time(self, index: int) -> float:
        returned = self.call(self.configurations[index])
        if returned is None or isinstance(returned, bool) or not 1e-15 < float(returned) < 1e15:
            raise ValueError(f"the benchmark returned {returned!r}, expected milliseconds above 0")
        return float(returned)

    def _fail(self, index: int, error: Exception) -> None:
        message = f"{type(error).__name__}: {error}"
        self.file.add_failure(self.cells[index], message)
        self.tell(f"{self._describe(index)} failed: {message.splitlines()[0][:200]}")
        self.failures_in_a_row += 1
        if self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise KernelcastError(
                f"{self.failures_in_a_row} configurations in a row failed, the last with {message}. {self.file.log_path} "
                f"lists them; delete their lines to have them tried again. {len(self.file.rows)} rows are in {self.file.path}"
            ) from error

    def _describe(self, index: int) -> str:
        cells = zip(self.file.columns, self.cells[index], self.varies)
        return " ".join(f"{name}={cell}" for name, cell, varies in cells if varies)

    def tell(self, message: str) -> None:
        if self.progress:
            print(message, file=sys.stderr, flush=True)

    def rows_like(self, candidates: Any) -> Any:
        """A frame of the candidates' kind, or else a dict of arrays."""
        columns: dict[str, Any] = {}
        for position, name in enumerate(self.file.columns):
            cells = [cells[position] for cells, _ in self.file.rows]
            columns[name] = _typed(cells, self.configurations[0].get(name))
        columns["latency"] = np.array([ms for _, ms in self.file.rows])
        return (
            type(candidates)(columns)
            if _frames.is_frame(candidates) and not isinstance(candidates, Mapping)
            else columns
        )


def _typed(cells: list[str], example: Any) -> Any:
    if isinstance(example, bool) or not isinstance(example, (int, float)):
        return np.array(cells, str)
    try:
        numbers = np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return np.array(cells, str)
    return numbers.astype(np.int64) if isinstance(example, int) and (numbers % 1 == 0).all() else numbers
