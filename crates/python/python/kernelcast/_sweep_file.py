"""The files that `measure` writes as it goes: the sweep, and beside it a log of what is not in the sweep."""

from __future__ import annotations

import csv
import io
import json
import math
import os
from collections.abc import Sequence
from pathlib import Path

from ._native import KernelcastError

Cells = tuple[str, ...]


class SweepFile:
    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self.path, self.log_path = path, path.with_name(f"{path.stem}.failures.jsonl")
        self.columns = list(columns)
        self._header = [*columns, "latency"]
        self.rows: list[tuple[Cells, float]] = []
        self.failed: list[Cells] = []
        self.measured_twice: list[Cells] = []
        self.messages: list[str] = []
        if path.suffix != ".csv":
            raise KernelcastError(f"{path}: expected a name that ends in .csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._read_rows()
        self._read_log()
        if not self.rows:
            self._rewrite()

    def add(self, cells: Cells, latency_ms: float) -> None:
        _append(self.path, self._line(cells, latency_ms))
        self.rows.append((cells, latency_ms))

    def add_failure(self, cells: Cells, error: str) -> None:
        self._log(cells, {"error": error})
        self.failed.append(cells)

    def add_second_reading(self, index: int, kept_ms: float, other_ms: float) -> None:
        cells, first_ms = self.rows[index]
        self._log(cells, {"kept": kept_ms, "discarded": other_ms})
        self.measured_twice.append(cells)
        if kept_ms != first_ms:
            self.rows[index] = (cells, kept_ms)
            self._rewrite()

    def _log(self, cells: Cells, outcome: dict[str, object]) -> None:
        _append(self.log_path, json.dumps({"configuration": dict(zip(self.columns, cells)), **outcome}) + "\n")

    def _line(self, cells: Cells, latency_ms: float) -> str:
        row = {**dict(zip(self.columns, cells)), "latency": repr(latency_ms)}
        return _csv_line([row[name] for name in self._header])

    def _rewrite(self) -> None:
        unfinished = self.path.with_name(f".{self.path.name}.partial")
        unfinished.unlink(missing_ok=True)
        _append(unfinished, _csv_line(self._header) + "".join(self._line(*row) for row in self.rows))
        unfinished.replace(self.path)

    def _read_rows(self) -> None:
        text = self.path.read_text("utf-8-sig") if self.path.exists() else ""
        reader = csv.reader(io.StringIO(text))
        header = next(reader, self._header)
        if sorted(header) != sorted(self._header):
            raise KernelcastError(
                f"{self.path}: it has the columns {header}, expected {self._header}; name another file"
            )
        self._header = header
        for line, cells in [(reader.line_num, cells) for cells in reader if any(cells)]:
            row = dict(zip(header, cells))
            try:
                latency_ms = float(row["latency"]) if len(cells) == len(header) else math.nan
            except ValueError:
                latency_ms = math.nan
            if not 0 < latency_ms < math.inf:
                raise KernelcastError(f"{self.path}, line {line}: expected {len(header)} cells and a latency above 0")
            self.rows.append((tuple(row[name] for name in self.columns), latency_ms))
        if self.rows and not text.endswith("\n"):
            self.messages.append(f"{self.path}: its last line had no line end, so check that its latency is whole")
            _append(self.path, "\n")

    def _read_log(self) -> None:
        lines = self.log_path.read_text("utf-8").splitlines() if self.log_path.exists() else []
        for number, line in enumerate(lines, 1):
            try:
                entry = json.loads(line)
                cells = tuple(entry["configuration"][name] for name in self.columns)
            except (ValueError, KeyError, TypeError):
                if line.strip():
                    self.messages.append(f"{self.log_path}, line {number}: no configuration of this sweep; passed over")
                continue
            (self.failed if "error" in entry else self.measured_twice).append(cells)


def _csv_line(cells: Sequence[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(cells)
    return line.getvalue()


def _append(path: Path, text: str) -> None:
    """In one write, and through to the disk, since a kernel can take the machine down."""
    with path.open("a", encoding="utf-8", newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
