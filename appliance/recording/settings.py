"""The `[recording]` table of the configuration. There is no switch that turns recording off."""

from pydantic import BaseModel, ConfigDict, Field

GIGABYTE = 1_000_000_000


class RecordingSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    size_cap_gb: float = Field(
        default=50.0, gt=0, le=1e6, description="The most that all recordings together may hold."
    )
    keep_free_gb: float = Field(default=1.0, ge=1, le=1e6, description="Disk space that recordings leave to others.")

    @property
    def size_cap_bytes(self) -> int:
        return round(self.size_cap_gb * GIGABYTE)

    @property
    def keep_free_bytes(self) -> int:
        return round(self.keep_free_gb * GIGABYTE)
