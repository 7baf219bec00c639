"""What a group of benchmarks is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from engines.sizes import SizeName


@dataclass(frozen=True)
class Options:
    folder: Path  # For scratch files; removed afterwards.
    progress: Callable[[str], None]
    trials: int | None = None  # Each group has its own default.
    bundle: Path | None = None
    engine: Path | None = None
    out: Path | None = None  # For evidence that is worth keeping.
    maps: tuple[Path, ...] = ()  # Occupancy maps to walk in, beside the generated flats.
    seed: int = 0  # Of the VLA's walk.
    camera: tuple[int, int] = (400, 400)  # The width and height of its frames.
    size: SizeName = "quarter"  # Of its random weights.
    on_torch: bool = False  # Run it on the `torch` back end, and build no engine.


@dataclass(frozen=True)
class Benchmark:
    name: str
    unit: str
    ours: float | None  # None if it cannot be measured on this machine; `method` then says why.
    baseline: float | None = None  # A real peer, measured in the same run. Only for figures where less is better.
    method: str = ""

    @property
    def ratio(self) -> float | None:
        """Above 1 is in our favour."""
        return self.baseline / self.ours if self.baseline is not None and self.ours else None

    def document(self) -> dict[str, object]:
        figures = {"ours": self.ours, "baseline": self.baseline, "ratio": self.ratio}
        rounded = {key: value if value is None else float(f"{value:.4g}") for key, value in figures.items()}
        return {"name": self.name, "unit": self.unit, **rounded, "method": self.method}
