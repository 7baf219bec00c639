"""Undoing swapped cables and mirrored pictures, as calibration found them."""

import dataclasses
from typing import Self

from pydantic import BaseModel, ConfigDict, field_validator

from firmware_bridge.interfaces import VIEW_NAMES, Views


class Correction(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    order: tuple[int, int, int, int] = (0, 1, 2, 3)
    """View i is the one captured at `order[i]`."""
    mirrored: tuple[bool, bool, bool, bool] = (False, False, False, False)
    """By the index that a view is captured at."""

    def apply(self, views: Views) -> Views:
        """A front camera alone has nothing to change places with."""
        order = self.order if len(views.fitted) == len(VIEW_NAMES) else range(len(VIEW_NAMES))
        images = tuple(views.images[at][:, ::-1].copy() if self.mirrored[at] else views.images[at] for at in order)
        absent = {
            name: views.absent[VIEW_NAMES[at]] for name, at in zip(VIEW_NAMES, order, strict=True) if not views.has(at)
        }
        return dataclasses.replace(views, images=images, absent=absent)

    def then(self, found: "Correction") -> Self:
        """This and a further correction in one, where `found` was measured on views that this had corrected."""
        mirrored = [was != found.mirrored[self.order.index(at)] for at, was in enumerate(self.mirrored)]
        return self.model_validate({"order": [self.order[at] for at in found.order], "mirrored": mirrored})

    @field_validator("order")
    @classmethod
    def _is_permutation(cls, order: tuple[int, ...]) -> tuple[int, ...]:
        if sorted(order) != list(range(len(VIEW_NAMES))):
            raise ValueError("it must hold each of 0, 1, 2 and 3 once")
        return order
