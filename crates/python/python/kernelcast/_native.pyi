from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any, SupportsFloat, final

import numpy as np
from numpy.typing import NDArray

from ._frames import Encoded

__version__: str

class KernelcastError(ValueError): ...

@final
class Models:
    @staticmethod
    def open(path: str | PathLike[str]) -> Models: ...
    def save(self, folder: str | PathLike[str], replace: bool) -> None: ...
    def ids(self) -> list[str]: ...
    def warnings(self) -> list[str]: ...
    def predict(
        self, frame: Encoded, overrides: Sequence[tuple[str, str]], level: float, max_distance: float | None
    ) -> AnswerColumns: ...

@final
class AnswerColumns:
    numbers: dict[str, NDArray[np.float64]]
    codes: NDArray[np.uint32]
    texts: dict[str, list[str]]
    renamed: dict[str, str]
    warnings: list[str]

class Answer:
    predicted_latency: float
    latency_low: float
    latency_high: float
    basis: str
    distance: float
    model_id: str
    note: str
    distance_axis: str
    filled_in: str

@final
class Prepared:
    def __new__(cls, models: Models, fixed: Sequence[tuple[str, str]], level: float) -> Prepared: ...
    def tabulated(self) -> Prepared: ...
    def __call__(self, **sizes: SupportsFloat | Collection[SupportsFloat]) -> float: ...
    def answer(self, **sizes: SupportsFloat | Collection[SupportsFloat]) -> Answer: ...

@final
class StepAnswer(Answer):
    tokens_per_s: float
    tokens_per_s_per_gpu: float
    memory_gb: float
    breakdown: dict[str, dict[str, Any]]

@final
class Deployment:
    gpus: int
    def __new__(
        cls, models: Models, arguments: tuple[Sequence[tuple[str, str]], str | None, Sequence[str], float]
    ) -> Deployment: ...
    def tabulated(self) -> Deployment: ...
    def __call__(self, **step: SupportsFloat | Collection[SupportsFloat]) -> float: ...
    def answer(self, **step: SupportsFloat | Collection[SupportsFloat]) -> StepAnswer: ...
    def serve(self, **load: SupportsFloat) -> dict[str, Any]: ...

@final
class Planner:
    warnings: list[str]
    def __new__(cls, candidates: Mapping[str, Any], donors: Models | None) -> Planner: ...
    def round(
        self, measured: Sequence[tuple[int, float]], failed: Sequence[int], count: int
    ) -> tuple[list[tuple[int, float, float]], list[int], float | None]: ...
    def worth_trying(
        self, measured: Sequence[tuple[int, float]], failed: Sequence[int], rows: Sequence[int]
    ) -> list[int]: ...

def train(tables: Mapping[str, Any], donors: Models | None) -> tuple[Models, list[str]]: ...
def evaluate(
    tables: Mapping[str, Any], models: Models | None, donors: Models | None, at: Sequence[tuple[str, str]]
) -> tuple[str, list[str]]: ...
def serving(
    models: Models, question: Mapping[str, Any]
) -> tuple[list[int], dict[str, list[Any]], list[str], list[str]]: ...
def run(arguments: Sequence[str]) -> int: ...
