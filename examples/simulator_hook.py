"""Puts a deployment behind a simulator's step-time call.

    python examples/simulator_hook.py

`StepTimer` is all that a simulator needs. The rest is a toy scheduler with chunked prefill, to call it.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import kernelcast

CONFIG = Path(__file__).parent / "configs" / "deepseek-v3.json"
TOKENS_PER_STEP = 2048


@dataclass
class Request:
    prompt: int
    output: int
    cached: int = 0


class StepTimer:
    def __init__(self, models: str = "builtin") -> None:
        self.deployment = kernelcast.load(models).deployment(CONFIG, device="H200", ep=8)

    def seconds(self, batch: list[tuple[Request, int]]) -> float:
        """Takes each request of a step, with its new tokens."""
        new, cached = [tokens for _, tokens in batch], [request.cached for request, _ in batch]
        return self.deployment(extend_lengths=new, past_kv_lengths=cached) / 1e3


def serve(requests: list[Request], timer: StepTimer) -> float:
    """The seconds until all requests are done."""
    clock = 0.0
    while requests := [request for request in requests if request.cached < request.prompt + request.output]:
        batch, budget = [], TOKENS_PER_STEP
        for request in requests:
            if tokens := min(max(request.prompt - request.cached, 1), budget):
                batch.append((request, tokens))
                budget -= tokens
        clock += timer.seconds(batch)
        for request, tokens in batch:
            request.cached += tokens
    return clock


if __name__ == "__main__":
    seconds = serve([Request(prompt=500 * index, output=200) for index in range(1, 17)], StepTimer())
    print(f"16 requests take {seconds:.1f} s")
