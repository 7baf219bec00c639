"""One Habitat scene, in our frame: pictures from any eye, and navmeshes to step and measure on."""

import json
import math
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.bodies import Body
from sim_shim.errors import WorldError
from sim_shim.habitat import pipe
from sim_shim.habitat.depth import DepthPicture, Lens
from sim_shim.habitat.frames import Place, from_habitat, rotation_of, to_habitat
from sim_shim.habitat.obstacles import described
from sim_shim.scenery.boxes import Box, Eye

FINE_CELL_HEIGHT_M = 0.01  # Habitat's own 0.2 m cannot tell a door sill from a stair.
MAX_DESCRIPTION_BYTES = 1_000_000

_OWN_NAVMESH = 0
_NVIDIA_DRIVER = Path("/dev/nvidiactl")


class Agent(NamedTuple):
    """The upright cylinder that a navmesh is made for. The defaults are Habitat's."""

    radius_m: float = 0.1
    height_m: float = 1.5
    climb_m: float = 0.2
    cell_m: float = 0.05  # The radius is rounded up to whole cells.
    cell_height_m: float = 0.2


R2R_AGENT = Agent()
RXR_AGENT = Agent(radius_m=0.18, height_m=0.88)


def agent_of(body: Body) -> Agent:
    """As it walks forward."""
    return Agent(body.width_m / 2, body.height_m, body.max_step_m, 0.025, FINE_CELL_HEIGHT_M)


class Navmesh:
    """Give places on the floor. Habitat takes the nearest floor, which from eye height may be a roof."""

    def __init__(self, habitat: pipe.Pipe, number: int) -> None:
        self._habitat = habitat
        self._number = number

    def try_step(self, start: Place, target: Place, sliding: bool) -> Place:
        ends = {"start": to_habitat(start), "target": to_habitat(target)}
        return from_habitat(self._habitat.call("try_step", navmesh=self._number, sliding=sliding, **ends).result)

    def geodesic(self, start: Place, end: Place) -> float:
        """The ends keep their heights, which count. Infinite if there is no way, or none through 256 polygons."""
        return self._shortest(start, end)[0]

    def path(self, start: Place, end: Place) -> list[Place]:
        """Empty if there is no way."""
        return self._shortest(start, end)[1]

    def snap(self, place: Place) -> Place | None:
        point = self._habitat.call("snap", navmesh=self._number, point=to_habitat(place)).result
        return from_habitat(point) if point else None

    def bounded_area_m2(self) -> float:
        """Of its bounding box, seen from above: all storeys count as one."""
        low, high = self._habitat.call("bounds", navmesh=self._number).result
        return float((high[0] - low[0]) * (high[2] - low[2]))

    def triangles(self) -> NDArray[np.float64]:
        """(N, 3 corners, 3)."""
        corners = np.frombuffer(self._habitat.call("triangles", navmesh=self._number).raw, "<f4").reshape(-1, 3)
        return np.transpose(from_habitat(list(corners.T.astype(float)))).reshape(-1, 3, 3)

    def _shortest(self, start: Place, end: Place) -> tuple[float, list[Place]]:
        found = self._habitat.call("find_path", navmesh=self._number, start=to_habitat(start), end=to_habitat(end))
        return found.result["length_m"], [from_habitat(point) for point in found.result["points"]]


def _check(path: Path) -> None:
    """Habitat guesses from a mesh's name which way is up, and does not say why it cannot read a description."""
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long.
        raise WorldError(f"There is no scene file {path}.")
    if path.name.endswith(".stage_config.json"):
        if path.stat().st_size > MAX_DESCRIPTION_BYTES:
            raise WorldError(f"{path} is over {MAX_DESCRIPTION_BYTES:,} bytes, so it is no description of a stage.")
        try:
            json.loads(path.read_text("utf-8"))
        except (OSError, ValueError, RecursionError) as error:
            raise WorldError(f"Habitat needs {path} as plain JSON in UTF-8, with no BOM: {error}.") from error
    elif path.suffix != ".glb":
        raise WorldError(f"Habitat would guess which way is up in {path}. Give a .glb, or a .stage_config.json for it.")
    elif (beside := path.with_name(f"{Path(path.stem).stem}.stage_config.json")).is_file():
        if Path(path.stem).suffix not in ("", ".basis"):
            raise WorldError(f"Habitat would load {beside} in place of {path}. Give that file, or rename one of them.")
        _check(beside)  # Habitat loads this in its place.


class HabitatScene:
    """Habitat starts at the first question. Obstacles belong to a question, so no answer depends on an earlier one."""

    def __init__(self, path: Path, python: str | None = None) -> None:
        _check(path)
        self.path = path.absolute()
        self._python = python
        self._running: pipe.Pipe | None = None
        self._has_navmesh = False
        self._placed: tuple[Box, ...] = ()
        self._navmeshes: dict[tuple[Agent, tuple[Box, ...]], Navmesh] = {}

    def colour(self, eyes: Sequence[Eye], lens: Lens, obstacles: Sequence[Box] = ()) -> tuple[NDArray[np.uint8], ...]:
        raw = self._render("colour", eyes, lens, obstacles)
        return tuple(np.frombuffer(raw, np.uint8).reshape(len(eyes), lens.height, lens.width, 3))

    def depth(self, eyes: Sequence[Eye], lens: Lens, obstacles: Sequence[Box] = ()) -> tuple[DepthPicture, ...]:
        raw = self._render("depth", eyes, lens, obstacles)
        pictures = np.frombuffer(raw, "<f4").reshape(len(eyes), lens.height, lens.width)
        return tuple(DepthPicture(metres, eye, lens) for metres, eye in zip(pictures, eyes, strict=True))

    def navmesh(self, agent: Agent = R2R_AGENT, obstacles: Sequence[Box] = ()) -> Navmesh:
        """For the default agent and no obstacle, the `.navmesh` beside the scene if there is one, as in VLN-CE."""
        key = agent, tuple(obstacles)
        if key not in self._navmeshes:
            habitat = self._with(obstacles)
            number = _OWN_NAVMESH if key == (R2R_AGENT, ()) and self._has_navmesh else self._compute(habitat, agent)
            self._navmeshes[key] = Navmesh(habitat, number)
        return self._navmeshes[key]

    def close(self) -> None:
        if self._running:
            self._running.close()
        self._running, self._placed, self._navmeshes = None, (), {}

    def __reduce__(self) -> tuple[type["HabitatScene"], tuple[Path, str | None]]:
        return HabitatScene, (self.path, self._python)  # A child process starts a Habitat of its own.

    def _compute(self, habitat: pipe.Pipe, agent: Agent) -> int:
        names = ("agent_radius", "agent_height", "agent_max_climb", "cell_size", "cell_height")
        settings = dict(zip(names, agent, strict=True))
        # Habitat rounds a climb down to whole cells, in single precision.
        if agent.cell_height_m == FINE_CELL_HEIGHT_M:
            settings["agent_max_climb"] += FINE_CELL_HEIGHT_M / 2
        number: int | None = habitat.call("compute_navmesh", settings=settings).result
        if number is None:
            raise WorldError(
                f"Habitat finds no floor in {self.path} for a body {agent.height_m:g} m tall. It takes a mesh to have "
                "z up: for one with y up, give a .stage_config.json that says so."
            )
        return number

    def _render(self, kind: str, eyes: Sequence[Eye], lens: Lens, obstacles: Sequence[Box]) -> bytes:
        poses = [(to_habitat((*eye.pose.xy, eye.z)), rotation_of(eye.pose.yaw, eye.pitch)) for eye in eyes]
        camera = {"kind": kind, "width": lens.width, "height": lens.height, "hfov_deg": math.degrees(lens.hfov)}
        return self._with(obstacles).call("render", poses=poses, **camera).raw

    def _with(self, obstacles: Sequence[Box]) -> pipe.Pipe:
        habitat = self._running = self._running or self._start()
        if tuple(obstacles) != self._placed:
            habitat.call("place", obstacles=[described(box) for box in obstacles])
            self._placed = tuple(obstacles)
        return habitat

    def _start(self) -> pipe.Pipe:
        habitat = pipe.Pipe(self._python)
        gpu = 0 if _NVIDIA_DRIVER.exists() else -1  # Since 0.3.2, -1 takes any EGL device, such as Mesa's on the CPU.
        with ExitStack() as undo:
            undo.callback(habitat.close)
            try:
                loaded = habitat.call("load", version=pipe.VERSION, scene=str(self.path), gpu=gpu).result
            except pipe.HabitatFailed as error:
                raise WorldError(f"Cannot load {self.path}. {error}") from error
            undo.pop_all()
        self._has_navmesh = loaded["has_navmesh"]
        return habitat
