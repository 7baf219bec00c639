"""Serves one scene of habitat-sim 0.1.7 to 0.3.x over a pair of pipes.

This file is run by path with Habitat's own Python, which may be 3.8, so it imports nothing of navd's. A request is a
line of JSON that names a method of `Host`. An answer is a line of JSON, then as many raw bytes as that line says.
Requests come on standard input. Habitat logs to standard output, so answers go to the descriptor that is given as the
only argument. Everything here is in Habitat's frame, and rotations are x, y, z, w.
"""

from __future__ import annotations

import base64
import json
import math
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import habitat_sim
import magnum
import numpy as np

VERSION = 1
MAX_CAMERAS = 8
# Scans are drawn unlit, yet 0.3 would first prepare its image-based lighting, which takes a CPU many seconds.
NO_IMAGE_LIGHTING = {"enable_ibl": False, "ibl_envmap_filename": "none"}  # An empty name would keep the default.


class Host:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._cameras: dict[str, int] = {}
        self._navmeshes: list[Any] = []
        self._templates: dict[str, str] = {}
        self._objects: list[int] = []

    def load(self, version: int, scene: str, gpu: int) -> dict[str, Any]:
        if version != VERSION:
            raise ValueError(f"this file speaks version {VERSION} of its protocol, not {version}")
        os.chdir(self._scratch)  # Habitat looks for its defaults in ./data.
        Path("data").mkdir()
        Path("data/default.pbr_config.json").write_text(json.dumps(NO_IMAGE_LIGHTING))
        settings = habitat_sim.SimulatorConfiguration()
        settings.scene_id, settings.gpu_device_id = scene, gpu
        # A call draws every sensor of an agent, so each camera gets an agent. Textures load only if one has colour.
        sensors = [[_camera("colour", 8, 8, 90.0)], *([] for _ in range(MAX_CAMERAS))]
        agents = [habitat_sim.AgentConfiguration(sensor_specifications=each) for each in sensors]
        self._sim = habitat_sim.Simulator(habitat_sim.Configuration(settings, agents))
        # By itself Habitat skips it for a stage's description, may rebuild it, and says nothing if it is unreadable.
        own = Path(scene.replace(".stage_config.json", ".glb")).with_suffix(".navmesh")
        if own.is_file() and not self._sim.pathfinder.load_nav_mesh(str(own)):
            raise ValueError(f"this habitat-sim cannot read {own}")
        self._navmeshes.append(self._sim.pathfinder)
        return {"habitat_sim": habitat_sim.__version__, "has_navmesh": self._sim.pathfinder.is_loaded}

    def render(self, kind: str, width: int, height: int, hfov_deg: float, poses: list[Any]) -> bytes:
        """RGB as uint8, or metres along the optical axis as float32."""
        spec = _camera(kind, width, height, hfov_deg)
        if spec.uuid not in self._cameras:
            if len(self._cameras) == MAX_CAMERAS:
                raise ValueError(f"a scene can have {MAX_CAMERAS} different cameras")
            self._cameras[spec.uuid] = len(self._cameras) + 1
            self._sim.add_sensor(spec, self._cameras[spec.uuid])
        agent, pictures = self._cameras[spec.uuid], []
        for position, rotation in poses:
            state = habitat_sim.AgentState(position=_point(position), rotation=rotation)
            self._sim.get_agent(agent).set_state(state, reset_sensors=False)
            picture = self._sim.get_sensor_observations(agent)[spec.uuid]
            pictures.append((picture[..., :3] if kind == "colour" else picture).tobytes())
        return b"".join(pictures)

    def place(self, obstacles: list[Any]) -> None:
        """In place of the last ones. Each is a GLB in base64, the centre of its bounding box, and a rotation."""
        sim, static = self._sim, habitat_sim.physics.MotionType.STATIC
        manager = sim.get_rigid_object_manager() if hasattr(sim, "get_rigid_object_manager") else None
        while self._objects:
            (sim.remove_object if manager is None else manager.remove_object_by_id)(self._objects.pop())
        for glb, centre, (*axis, scalar) in obstacles:
            position, rotation = magnum.Vector3(*centre), magnum.Quaternion(magnum.Vector3(*axis), scalar)
            # Static comes last, as a static object cannot be moved.
            if manager is None:
                number = sim.add_object_by_handle(self._template(glb))
                sim.set_translation(position, number)
                sim.set_rotation(rotation, number)
                sim.set_object_motion_type(static, number)
            else:
                added = manager.add_object_by_template_handle(self._template(glb))
                added.translation, added.rotation, added.motion_type = position, rotation, static
                number = added.object_id
            self._objects.append(number)

    def compute_navmesh(self, settings: dict[str, float]) -> int | None:
        """Around the obstacles of the moment. Returns its number, if there is floor. The scene's own is number 0."""
        chosen, navmesh = habitat_sim.NavMeshSettings(), habitat_sim.PathFinder()
        chosen.set_defaults()
        for name, value in settings.items():
            setattr(chosen, name, value)
        if hasattr(chosen, "include_static_objects"):
            chosen.include_static_objects = True
            built = self._sim.recompute_navmesh(navmesh, chosen)
        else:
            built = self._sim.recompute_navmesh(navmesh, chosen, True)
        if not (built and navmesh.is_loaded):
            return None
        self._navmeshes.append(navmesh)
        return len(self._navmeshes) - 1

    def triangles(self, navmesh: int) -> bytes:
        """Three corners each, as float32."""
        return np.array([list(corner) for corner in self._navmesh(navmesh).build_navmesh_vertices()], "<f4").tobytes()

    def bounds(self, navmesh: int) -> list[list[float]]:
        return [_floats(corner) for corner in self._navmesh(navmesh).get_bounds()]

    def try_step(self, navmesh: int, start: list[float], target: list[float], sliding: bool) -> list[float]:
        finder = self._navmesh(navmesh)
        return _floats((finder.try_step if sliding else finder.try_step_no_sliding)(_point(start), _point(target)))

    def find_path(self, navmesh: int, start: list[float], end: list[float]) -> dict[str, Any]:
        path = habitat_sim.ShortestPath()
        path.requested_start, path.requested_end = _point(start), _point(end)
        if not self._navmesh(navmesh).find_path(path):
            return {"length_m": math.inf, "points": []}
        return {"length_m": path.geodesic_distance, "points": [_floats(point) for point in path.points]}

    def snap(self, navmesh: int, point: list[float]) -> list[float] | None:
        snapped = _floats(self._navmesh(navmesh).snap_point(_point(point)))
        return snapped if all(map(math.isfinite, snapped)) else None

    def _navmesh(self, number: int) -> Any:
        if not self._navmeshes[number].is_loaded:  # Habitat would crash.
            raise ValueError("the scene has no navmesh of its own")
        return self._navmeshes[number]

    def _template(self, glb: str) -> str:
        if glb not in self._templates:
            file = self._scratch / f"obstacle{len(self._templates)}.glb"
            file.write_bytes(base64.b64decode(glb))
            templates = self._sim.get_object_template_manager()
            template = templates.create_new_template(str(file))
            template.render_asset_handle = template.collision_asset_handle = str(file)
            templates.register_template(template, str(file))
            self._templates[glb] = str(file)
        return self._templates[glb]


def _camera(kind: str, width: int, height: int, hfov_deg: float) -> Any:
    if hasattr(habitat_sim, "CameraSensorSpec"):
        spec = habitat_sim.CameraSensorSpec()
        spec.hfov = hfov_deg
    else:
        spec = habitat_sim.SensorSpec()
        spec.parameters["hfov"] = str(hfov_deg)  # 0.1.7 accepts `.hfov` too, and ignores it.
    spec.uuid = f"{kind} {width} {height} {hfov_deg}"
    spec.sensor_type = habitat_sim.SensorType.COLOR if kind == "colour" else habitat_sim.SensorType.DEPTH
    spec.resolution, spec.position = [height, width], [0.0, 0.0, 0.0]
    return spec


def _point(numbers: list[float]) -> Any:
    return np.array(numbers, np.float32)


def _floats(point: Any) -> list[float]:
    return [float(number) for number in point]


def answer(host: Host, line: bytes) -> bytes:
    try:
        request = json.loads(line)
        result = getattr(host, request.pop("call"))(**request)
        result, raw = (None, result) if isinstance(result, bytes) else (result, b"")
        return json.dumps({"result": result, "bytes": len(raw)}).encode() + b"\n" + raw
    except Exception as error:
        return json.dumps({"error": f"{type(error).__name__}: {error}"}).encode() + b"\n"


def main() -> None:
    with os.fdopen(int(sys.argv[1]), "wb") as answers, tempfile.TemporaryDirectory() as scratch:
        host = Host(Path(scratch))
        for line in sys.stdin.buffer:
            answers.write(answer(host, line))
            answers.flush()


if __name__ == "__main__":
    main()
