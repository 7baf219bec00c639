"""What `campus` times in fresh processes. It imports no more than the locator does, so the memory is that process's."""

import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from appliance.evaluation.bench.processes import status_mb
from appliance.field.drills.evidence import percentile
from appliance.sites.exchange import export_site, import_site
from appliance.sites.keeper import SiteKeeper
from appliance.sites.sitemap import SiteMap
from appliance.sites.store import Store
from appliance.sites.tracking.keyframes import KeyframeMap
from appliance.sites.tracking.locator import Locator
from appliance.sites.tracking.loops import LoopCloser
from firmware_bridge.bodies import GO2
from firmware_bridge.geometry import Pose

FOUND_WITHIN_M = 0.3
TAPE, PARCEL = "clouds.pickle", "campus.navd"


class Figures(dict[str, float]):
    @contextmanager
    def cpu_ms(self, name: str) -> Iterator[None]:
        began_s = time.process_time()
        yield
        self[name] = 1000 * (time.process_time() - began_s)


def boot(folder: Path, ends_at: Pose) -> Figures:
    locator, lost_s, scans_ms = Locator(GO2, SiteKeeper(Store(folder), GO2)), 0.0, []
    with (folder / TAPE).open("rb") as stream:
        while stream.peek():
            sensed, was_found, began_s = pickle.load(stream), bool(locator.site), time.process_time()
            fix = locator.step(*sensed)
            if not was_found:
                lost_s += time.process_time() - began_s
            elif fix:
                scans_ms.append(1000 * (time.process_time() - began_s))
    if not locator.site or locator.pose.distance_to(ends_at) > FOUND_WITHIN_M:
        raise RuntimeError(f"The robot did not find itself on the campus. {locator.doubt}")
    memory_mb = status_mb("VmHWM")
    return Figures(finding=lost_s, scan=percentile(scans_ms, 50), pause=max(scans_ms), locator_memory=memory_mb)


def exchange(folder: Path) -> Figures:
    figures, (site,) = Figures(), Store(folder).sites()
    with figures.cpu_ms("export"):
        content = export_site(site)
    with figures.cpu_ms("import"):
        copy = import_site(Store(folder / "another robot"), content, GO2.height_m)
    figures.update(exchange_memory=status_mb("VmHWM"), file=(folder / PARCEL).write_bytes(content) / 1e6)

    with figures.cpu_ms("load"):
        whole = SiteMap.load(copy, GO2.height_m)
    for name in ("first_save", "save"):
        whole.keyframes.move({})
        with figures.cpu_ms(name):
            copy.save_map(whole.changes())
    atlas, closer = _with_last_loop_open(whole.keyframes), LoopCloser()
    with figures.cpu_ms("keyframe"):
        closer.close(atlas, len(atlas) - 25)
        atlas.to_bytes()
    closer.close(atlas, len(atlas) - 2)
    with figures.cpu_ms("loop_closure"):
        if not closer.close(atlas, len(atlas) - 1):
            raise RuntimeError("The campus's last loop was not closed.")
    return figures


def _with_last_loop_open(closed: KeyframeMap) -> KeyframeMap:
    atlas = KeyframeMap()
    for keyframe, pose in closed.poses.items():
        atlas.put(keyframe, pose, closed.scan(keyframe))
    for link in closed.links[:-1]:
        atlas.link(link)
    return atlas
