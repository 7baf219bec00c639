"""Pictures of boxes, by MuJoCo. Neighbours of one finish are one mesh: software GL pays for each shape it is handed."""

import atexit
import math
import os
import weakref
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim_shim.errors import SimulatorError
from sim_shim.scenery.boxes import Box, Eye, Finish
from sim_shim.scenery.culling import FAR_M, Mask, Parts
from sim_shim.scenery.textures import AMBIENT, LIGHTS, TEXTURE_M, TEXTURE_PIXELS, texture

IMAGE_PIXELS = 400
MAX_EXTRAS = 1000
PART_M = 16.0  # Each way. A flat is one part of each finish.
SHOWN, HIDDEN = 0, 5  # Groups of shapes, as MuJoCo draws them by default.
NO_GL = (
    "The simulator's cameras cannot start OpenGL (MUJOCO_GL={backend}: {error}). "
    "On Debian or Ubuntu: sudo apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri libopengl0"
)

# Both are read once, as the libraries load.
os.environ.setdefault("MUJOCO_GL", "egl")
os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa then draws in the calling thread, and leaves other cores alone.
try:
    import mujoco
except Exception as error:  # PyOpenGL reports a missing library in many ways.
    raise SimulatorError(NO_GL.format(backend=os.environ["MUJOCO_GL"], error=error)) from error

# Each face of the unit cube, anticlockwise from outside, and the two axes that its texture runs along.
FACES = np.array(
    [
        [(1, -1, -1), (1, 1, -1), (1, 1, 1), (1, -1, 1)],
        [(-1, 1, -1), (-1, -1, -1), (-1, -1, 1), (-1, 1, 1)],
        [(1, 1, -1), (-1, 1, -1), (-1, 1, 1), (1, 1, 1)],
        [(-1, -1, -1), (1, -1, -1), (1, -1, 1), (-1, -1, 1)],
        [(-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)],
        [(-1, 1, -1), (1, 1, -1), (1, -1, -1), (-1, -1, -1)],
    ]
)
TEXTURE_AXES = np.array([(1, 2), (1, 2), (0, 2), (0, 2), (0, 1), (0, 1)])


class Renderer:
    def __init__(self, boxes: Sequence[Box]) -> None:
        by_part: dict[tuple[Finish, float, float], list[Box]] = defaultdict(list)
        for box in boxes:
            by_part[box.finish, box.centre.x // PART_M, box.centre.y // PART_M].append(box)
        parts = list(by_part.values())
        self._parts, self._model = Parts(parts), _compile(parts)
        self._data = mujoco.MjData(self._model)
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_camlight(self._model, self._data)
        try:
            self._gl = mujoco.Renderer(self._model, IMAGE_PIXELS, IMAGE_PIXELS, max_geom=len(parts) + MAX_EXTRAS)
        except Exception as error:
            raise SimulatorError(NO_GL.format(backend=os.environ["MUJOCO_GL"], error=error)) from error
        # MuJoCo shuts EGL down at exit, and a context that is freed after that prints a traceback.
        atexit.register(weakref.finalize(self, self._gl.close))

    def render(self, eyes: Sequence[Eye], field_of_view: float, extras: Sequence[Box]) -> tuple[NDArray[np.uint8], ...]:
        """One square picture from each eye, with some more boxes in plain colour."""
        self._model.cam_fovy[0] = math.degrees(field_of_view)
        return tuple(self._picture(eye, field_of_view, extras) for eye in eyes)

    def _picture(self, eye: Eye, field_of_view: float, extras: Sequence[Box]) -> NDArray[np.uint8]:
        place, (right, down, forward) = np.array([*eye.pose.xy, eye.z]), eye.axes
        camera_axes = np.column_stack([right, -down, -forward])
        self._data.cam_xpos[0], self._data.cam_xmat[0] = place, camera_axes.ravel()
        self._show(self._parts.seen(place, camera_axes, field_of_view, self._depths))
        scene = self._gl.scene
        for box in extras[:MAX_EXTRAS]:
            centre, half_size, axes = box.frame()
            colour = np.array([*box.finish.colour, 255], np.float32) / 255
            mujoco.mjv_initGeom(
                scene.geoms[scene.ngeom], mujoco.mjtGeom.mjGEOM_BOX, half_size, centre, axes.ravel(), colour
            )
            scene.ngeom += 1
        picture: NDArray[np.uint8] = self._gl.render()
        return picture

    def _depths(self, parts: Mask) -> NDArray[np.float32]:
        self._show(parts)
        self._gl.enable_depth_rendering()
        depths_m: NDArray[np.float32] = self._gl.render()
        self._gl.disable_depth_rendering()
        return depths_m

    def _show(self, parts: Mask) -> None:
        self._model.geom_group[:] = np.where(parts, SHOWN, HIDDEN)
        self._gl.update_scene(self._data, camera=0)


def _compile(parts: Sequence[Sequence[Box]]) -> Any:
    spec = mujoco.MjSpec()
    spec.stat.extent = 1.0  # The clipping planes are given in this unit.
    spec.visual.map.znear, spec.visual.map.zfar = 0.04, FAR_M
    spec.visual.global_.offwidth = spec.visual.global_.offheight = IMAGE_PIXELS
    spec.visual.quality.offsamples = spec.visual.quality.shadowsize = 0
    spec.visual.headlight.ambient = (AMBIENT,) * 3
    spec.visual.headlight.diffuse = spec.visual.headlight.specular = (0, 0, 0)
    spec.worldbody.add_camera()
    for direction, strength in LIGHTS:
        kind = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        spec.worldbody.add_light(type=kind, dir=direction, diffuse=[strength] * 3, specular=[0] * 3, castshadow=False)
    for finish in dict.fromkeys(boxes[0].finish for boxes in parts):
        _add_material(spec, str(finish), finish)
    for index, boxes in enumerate(parts):
        _add_mesh(spec, f"part{index}", boxes)
        names = {"meshname": f"part{index}", "material": str(boxes[0].finish)}
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, contype=0, conaffinity=0, **names)
    return spec.compile()


def _add_material(spec: Any, name: str, finish: Finish) -> None:
    material = spec.add_material(name=name, specular=0)
    if finish.pattern == "plain":
        material.rgba = [channel / 255 for channel in (*finish.colour, 255)]
        return
    picture = spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, nchannel=3)
    picture.width = picture.height = TEXTURE_PIXELS
    picture.data = texture(finish).tobytes()
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name


def _add_mesh(spec: Any, name: str, boxes: Sequence[Box]) -> None:
    centres, half_sizes, axes = (np.array(part) for part in zip(*map(Box.frame, boxes), strict=True))
    corners = np.einsum("bij,bfcj->bfci", axes, FACES * half_sizes[:, None, None]) + centres[:, None, None]
    # Textures are laid out along each box's axes but from the world's origin, so they run on across neighbours.
    unturned = np.einsum("bij,bfcj->bfci", np.linalg.inv(axes), corners)
    texture_points = np.take_along_axis(unturned, TEXTURE_AXES[None, :, None], axis=3) / TEXTURE_M
    triangles = (4 * np.arange(6 * len(boxes))[:, None] + (0, 1, 2, 0, 2, 3)).ravel()
    spec.add_mesh(
        name=name,
        uservert=corners.ravel(),
        userface=triangles,
        usertexcoord=texture_points.ravel(),
        userfacetexcoord=triangles,
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )
