"""The `[policy]` table of the configuration. It imports only pydantic, so reading a configuration stays cheap."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from engines.options import Mode, Sampling


class PolicySettings(BaseModel):
    """Which VLA to run, and how. With neither `engine` nor `url` there is none."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    engine: Path | None = None
    """An engine folder, made by `navd engine build` and run in this process on the device it was compiled for."""
    url: str | None = Field(default=None, pattern=r"^https?://[^\s/]+(/\S*)?$")
    """A service that speaks the NavGPT-3 authors' HTTP protocol, in place of `engine`."""
    sampling: Sampling = "reservoir"
    """Which past steps the model sees once there are more than it takes."""
    mode: Mode = "exact"
    """`exact` gives the model the authors' input. `fast` works ahead, and so sizes a few past frames differently."""
    threads: int = Field(default=1, ge=1, le=256)
    """CPU threads for inference. One leaves the other cores to the control loop."""
    caches: bool = True
    """Reuse encoded frames and the language prefix. Results are the same without, only slower."""
    timeout_s: float = Field(default=10.0, gt=0, le=600)
    """How long one inference may take, with any back end, before the daemon gives it up."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.engine is not None and self.url is not None:
            raise ValueError("set either engine or url, not both")
        if self.url is not None and self.mode != "exact":
            raise ValueError("with url, the mode is the service's own: start it with `navd engine serve --mode fast`")
        return self

    @property
    def configured(self) -> bool:
        return self.engine is not None or self.url is not None
