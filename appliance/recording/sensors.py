"""Body state, pictures, clouds and grids in Foxglove's schemas, and back again where tools need that."""

import hashlib
import io
import math
from collections.abc import Sequence

import numpy as np
from foxglove_schemas_protobuf.CameraCalibration_pb2 import CameraCalibration
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from foxglove_schemas_protobuf.FrameTransform_pb2 import FrameTransform
from foxglove_schemas_protobuf.Grid_pb2 import Grid as GridMessage
from foxglove_schemas_protobuf.PackedElementField_pb2 import PackedElementField
from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud
from foxglove_schemas_protobuf.Pose_pb2 import Pose as PoseMessage
from foxglove_schemas_protobuf.PoseInFrame_pb2 import PoseInFrame
from foxglove_schemas_protobuf.Quaternion_pb2 import Quaternion
from foxglove_schemas_protobuf.Vector2_pb2 import Vector2
from foxglove_schemas_protobuf.Vector3_pb2 import Vector3
from google.protobuf.timestamp_pb2 import Timestamp
from numpy.typing import NDArray
from PIL import Image

from appliance.recording import entries
from appliance.recording.entries import SECOND_NS, Entry, json_entry, protobuf_entry
from appliance.recording.thinning import CloudThinner, EvidenceThinner, ImageThinner, Jpeg, snapped
from appliance.terrain.grid import Grid
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import VIEW_NAMES, BodyState, Cloud, Condition, Views

ODOMETRY_FRAME = "odom"
BASE_FRAME = "base"
MAP_FRAME = "map"
_QUARTER_TURN = math.pi / 2
_CELL_FIELD = PackedElementField(name="cell", offset=0, type=PackedElementField.UINT8)
_HEIGHT_FIELD = PackedElementField(name="height", offset=0, type=PackedElementField.FLOAT32)
_POINT_FIELDS = [
    PackedElementField(name=name, offset=4 * index, type=PackedElementField.FLOAT32) for index, name in enumerate("xyz")
]


class SensorEncoder:
    def __init__(self, wall_offset_ns: int) -> None:
        self._wall_offset_ns = wall_offset_ns
        self._images = ImageThinner()
        self._evidence = EvidenceThinner()
        self._clouds = CloudThinner()
        self._heights_due_ns = 0

    def body(self, state: BodyState) -> list[Entry]:
        stamp_ns = state.stamp_ns
        pose = _pose((*state.pose.xy, state.height_m), state.roll, state.pitch, state.pose.yaw)
        in_frame = PoseInFrame(timestamp=self._timestamp(stamp_ns), frame_id=ODOMETRY_FRAME, pose=pose)
        motion = {**state.twist._asdict(), "roll": state.roll, "pitch": state.pitch}
        readings = {name: round(value, 4) for name, value in motion.items()} | {"battery": state.battery}
        return [
            protobuf_entry(entries.POSE, stamp_ns, in_frame),
            self._transform(stamp_ns, BASE_FRAME, pose),
            json_entry(entries.BODY, stamp_ns, readings),
        ]

    def location(self, stamp_ns: int, origin: Pose, pose: Pose) -> list[Entry]:
        """The odometry frame's pose on the map, and the robot's. The map hangs under `odom`, as all frames do."""
        on_map = _pose((*pose.xy, 0.0), yaw=pose.yaw)
        in_frame = PoseInFrame(timestamp=self._timestamp(stamp_ns), frame_id=MAP_FRAME, pose=on_map)
        corner = origin.relative(Pose())
        return [
            protobuf_entry(entries.MAP_POSE, stamp_ns, in_frame),
            self._transform(stamp_ns, MAP_FRAME, _pose((*corner.xy, 0.0), yaw=corner.yaw)),
        ]

    def condition(self, condition: Condition) -> list[Entry]:
        document = condition._asdict() | {"joints": [round(angle, 3) for angle in condition.joints]}
        del document["stamp_ns"]
        return [json_entry(entries.CONDITION, condition.stamp_ns, document)]

    def views(self, views: Views) -> list[Entry]:
        stamp_ns, timestamp = views.stamp_ns, self._timestamp(views.stamp_ns)
        present = [index for index in range(len(VIEW_NAMES)) if views.has(index)]
        jpegs = self._images.thin(stamp_ns, [views.images[index] for index in present])
        lens = (*views.pose.compose(Pose(views.camera_ahead_m, 0.0)).xy, views.camera_height_m)
        encoded = [json_entry(entries.LOST_VIEWS, stamp_ns, views.lost)] if views.lost else []
        for index, jpeg in zip(present, jpegs, strict=True):
            name = VIEW_NAMES[index]
            frame = f"camera_{name}"
            heading = views.pose.yaw - index * _QUARTER_TURN
            # An optical frame has z along the view and y down.
            pose = _pose(lens, -_QUARTER_TURN, 0.0, heading - _QUARTER_TURN)
            calibration = _pinhole(timestamp, frame, jpeg, views.field_of_view)
            image = CompressedImage(timestamp=timestamp, frame_id=frame, format="jpeg", data=jpeg.data)
            encoded += [
                self._transform(stamp_ns, frame, pose),
                protobuf_entry(entries.calibration_topic(name), stamp_ns, calibration),
                protobuf_entry(entries.image_topic(name), stamp_ns, image),
            ]
        return encoded

    def evidence(self, stamp_ns: int, subject: str, parts: Sequence[str | bytes]) -> list[Entry]:
        """One document with the texts in order, which names each picture by its hash. That is its frame id too."""
        pictures, listing = [], list[entries.Document]()
        for part in parts:
            if isinstance(part, str):
                listing.append({"text": part})
                continue
            name, kept = hashlib.sha256(part).hexdigest()[:16], self._evidence.keeps(stamp_ns, part)
            listing.append({"picture": name, "kept": kept})
            if kept:
                image = CompressedImage(timestamp=self._timestamp(stamp_ns), frame_id=name, format="jpeg", data=part)
                pictures.append(protobuf_entry(entries.EVIDENCE_PICTURE, stamp_ns, image))
        return [*pictures, json_entry(entries.EVIDENCE, stamp_ns, {"subject": subject, "parts": listing})]

    def drawing(self, stamp_ns: int, jpeg: bytes) -> list[Entry]:
        image = CompressedImage(timestamp=self._timestamp(stamp_ns), format="jpeg", data=jpeg)
        return [protobuf_entry(entries.PROGRAM_PICTURE, stamp_ns, image)]

    def cloud(self, cloud: Cloud) -> list[Entry]:
        message = PointCloud(
            timestamp=self._timestamp(cloud.stamp_ns),
            frame_id=ODOMETRY_FRAME,
            pose=_pose(cloud.origin),
            point_stride=12,
            fields=_POINT_FIELDS,
            data=self._clouds.thin(cloud.stamp_ns, cloud.points, cloud.origin).tobytes(),
        )
        return [protobuf_entry(entries.LIDAR, cloud.stamp_ns, message)]

    def grid(self, grid: Grid) -> list[Entry]:
        """The cells, which are all that the gate reads, exactly. Exact heights would fill half of the recording."""
        encoded = [self._layer(entries.TERRAIN, grid, _CELL_FIELD, grid.cells)]
        if grid.stamp_ns >= self._heights_due_ns:
            self._heights_due_ns = grid.stamp_ns + SECOND_NS
            encoded.append(self._layer(entries.HEIGHTS, grid, _HEIGHT_FIELD, snapped(grid.heights_m)))
        return encoded

    def _layer(self, topic: str, grid: Grid, field: PackedElementField, values: NDArray[np.generic]) -> Entry:
        message = GridMessage(
            timestamp=self._timestamp(grid.stamp_ns),
            frame_id=ODOMETRY_FRAME,
            pose=_pose((*grid.origin, 0.0)),
            column_count=len(values),
            cell_size=Vector2(x=grid.resolution_m, y=grid.resolution_m),
            row_stride=len(values) * values.itemsize,
            cell_stride=values.itemsize,
            fields=[field],
            data=values.T.tobytes(),  # Foxglove's rows run along x.
        )
        return protobuf_entry(topic, grid.stamp_ns, message)

    def _transform(self, stamp_ns: int, frame: str, pose: PoseMessage) -> Entry:
        message = FrameTransform(
            timestamp=self._timestamp(stamp_ns),
            parent_frame_id=ODOMETRY_FRAME,
            child_frame_id=frame,
            translation=pose.position,
            rotation=pose.orientation,
        )
        return protobuf_entry(entries.TRANSFORMS, stamp_ns, message)

    def _timestamp(self, stamp_ns: int) -> Timestamp:
        seconds, nanos = divmod(stamp_ns + self._wall_offset_ns, SECOND_NS)
        return Timestamp(seconds=seconds, nanos=nanos)


def decode_picture(jpeg: bytes, size: Sequence[int]) -> NDArray[np.uint8]:
    """At the camera's width and height: a busy recording keeps its pictures smaller."""
    with Image.open(io.BytesIO(jpeg)) as image:
        return np.asarray(image.convert("RGB").resize((size[0], size[1])))


def decode_pose(message: PoseInFrame) -> Pose:
    position, turn = message.pose.position, message.pose.orientation
    yaw = math.atan2(2 * (turn.w * turn.z + turn.x * turn.y), 1 - 2 * (turn.y**2 + turn.z**2))
    return Pose(position.x, position.y, yaw)


def decode_grid(stamp_ns: int, message: GridMessage) -> Grid:
    """A grid for replay: the gate's cells, with no heights."""
    cells = np.frombuffer(message.data, np.uint8).reshape(-1, message.column_count).T.copy()
    origin = message.pose.position
    return Grid(stamp_ns, (origin.x, origin.y), message.cell_size.x, cells, np.full(cells.shape, np.nan, np.float16))


def _pose(position: Sequence[float], roll: float = 0.0, pitch: float = 0.0, yaw: float = 0.0) -> PoseMessage:
    """The rotation is Rz(yaw) Ry(pitch) Rx(roll)."""
    halves = np.array([roll, pitch, yaw]) / 2
    (cos_r, cos_p, cos_y), (sin_r, sin_p, sin_y) = np.cos(halves).tolist(), np.sin(halves).tolist()
    orientation = Quaternion(
        x=sin_r * cos_p * cos_y - cos_r * sin_p * sin_y,
        y=cos_r * sin_p * cos_y + sin_r * cos_p * sin_y,
        z=cos_r * cos_p * sin_y - sin_r * sin_p * cos_y,
        w=cos_r * cos_p * cos_y + sin_r * sin_p * sin_y,
    )
    x, y, z = position
    return PoseMessage(position=Vector3(x=x, y=y, z=z), orientation=orientation)


def _pinhole(timestamp: Timestamp, frame: str, jpeg: Jpeg, field_of_view: float) -> CameraCalibration:
    """Of the picture as recorded, which may be smaller than the camera's."""
    focal = jpeg.width / 2 / math.tan(field_of_view / 2)
    centre_x, centre_y = (jpeg.width - 1) / 2, (jpeg.height - 1) / 2
    return CameraCalibration(
        timestamp=timestamp,
        frame_id=frame,
        width=jpeg.width,
        height=jpeg.height,
        distortion_model="plumb_bob",
        D=[0, 0, 0, 0, 0],
        K=[focal, 0, centre_x, 0, focal, centre_y, 0, 0, 1],
        R=[1, 0, 0, 0, 1, 0, 0, 0, 1],
        P=[focal, 0, centre_x, 0, 0, focal, centre_y, 0, 0, 0, 1, 0],
    )
