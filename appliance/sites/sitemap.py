"""A site's map in memory, and its parts in the store."""

from typing import Self

from appliance.errors import NavdError
from appliance.sites import occupancy
from appliance.sites.search import Reference, open_floor_of
from appliance.sites.sheets import Sheet
from appliance.sites.store import KEYFRAMES, OCCUPANCY, SHEET, MapContent, Site
from appliance.sites.survey import MOST_SHEETS, WIDEST_M, Survey, on_map, width_m
from appliance.sites.tracking.keyframes import KeyframeMap
from appliance.terrain.grid import Grid

NEARBY_M, MOST_NEARBY = 8.0, 40
SHEETS_AT_A_TIME = 250  # About a tenth of a second, after which tracking has its turn.


class SiteMap:
    def __init__(self, keyframes: KeyframeMap, survey: Survey, height_m: float) -> None:
        """`height_m` is the robot's, for which the ground is drawn."""
        self.keyframes = keyframes
        self.survey = survey
        self._height_m = height_m
        self._saved_revision = -1
        self._saved_sheets: set[int] = set()

    @classmethod
    def of(cls, content: MapContent, height_m: float) -> Self:
        """Raises ValueError if its parts are damaged, or do not belong together."""
        keyframes = KeyframeMap.from_bytes(content.parts.get(KEYFRAMES, b""))
        parts = {int(key.removeprefix(SHEET)): part for key, part in content.parts.items() if key.startswith(SHEET)}
        if not keyframes.poses or len(parts) > MOST_SHEETS:
            raise ValueError("its map is empty, or too large")
        survey = Survey({number: Sheet.from_bytes(part) for number, part in parts.items()})
        anchors = [anchor for sheet in survey.sheets.values() for anchor in (sheet.anchor, sheet.station)]
        if not {keyframe for keyframe, _ in anchors} <= keyframes.poses.keys():
            raise ValueError("its map lacks some keyframes")
        if anchors and width_m(on_map(anchor, keyframes.poses) for anchor in anchors) > 1.04 * WIDEST_M:
            raise ValueError(f"its map is over {WIDEST_M:.0f} m wide")
        return cls(keyframes, survey, height_m)

    @classmethod
    def load(cls, site: Site, height_m: float) -> Self:
        try:
            loaded = cls.of(site.read_map(), height_m)
        except ValueError as error:
            raise NavdError(f"The site {site.file} cannot be read: {error}.", remedy="Import it again.") from error
        loaded.note_saved()
        return loaded

    def occupancy(self) -> Grid:
        return self.survey.occupancy(self.keyframes.poses, self._height_m)

    def reference(self) -> Reference:
        return Reference(self.survey.columns(self.keyframes.poses), open_floor_of(self.occupancy()))

    def around(self, keyframe: int) -> "SiteMap":
        """What was seen within a short walk. It is true even while a loop is still open."""
        near = self.keyframes.around(keyframe, NEARBY_M)
        sheets = [(number, sheet) for number, sheet in self.survey.sheets.items() if sheet.anchor.keyframe in near]
        sheets.sort(key=lambda numbered: near[numbered[1].anchor.keyframe])
        return SiteMap(self.keyframes, Survey(dict(sheets[:MOST_NEARBY])), self._height_m)

    @property
    def is_saved(self) -> bool:
        return self._saved_revision == self.keyframes.revision and self._saved_sheets == set(self.survey.sheets)

    def prepare_changes(self) -> bool:
        """True once `changes` will be quick. After a boot or a loop closure, a large site needs several calls."""
        return self.survey.paint(self.keyframes.poses, self._height_m, SHEETS_AT_A_TIME)

    def changes(self, whole: bool = False) -> MapContent:
        saved, sheets = set() if whole else self._saved_sheets, self.survey.sheets
        parts = {f"{SHEET}{number}": sheets[number].to_bytes() for number in sheets.keys() - saved}
        parts[OCCUPANCY] = occupancy.pack(self.occupancy())
        if whole or self._saved_revision != self.keyframes.revision:
            parts[KEYFRAMES] = self.keyframes.to_bytes()
        return MapContent(self.keyframes.poses, parts, [f"{SHEET}{number}" for number in saved - sheets.keys()])

    def note_saved(self) -> None:
        self._saved_revision, self._saved_sheets = self.keyframes.revision, set(self.survey.sheets)
