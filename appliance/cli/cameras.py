"""`navd cameras`."""

from __future__ import annotations

import base64
import contextlib
import io
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli.common import config_option, emit, json_option, note
from appliance.cli.operating import table
from appliance.config import Config, load_config
from appliance.errors import InputError, NavdError
from appliance.ipc.client import Client, Document
from appliance.storage import write_atomically
from firmware_bridge.cameras.rig import Rig, rig_of
from firmware_bridge.geometry import Pose
from firmware_bridge.interfaces import VIEW_NAMES, Views

if TYPE_CHECKING:
    from PIL import Image

SHEET_ORDER = ("left", "front", "right", "back")  # As they lie around the robot, so that neighbours join.
CAPTION_PX = 28

Sight = tuple[Views | None, dict[str, str]]  # With the troubles of the cameras that gave no picture.


@click.command()
@config_option
@json_option
@click.option("--out", type=click.Path(path_type=Path), help="The folder to save to. Default: a new one, views-TIME.")
@click.option(
    "--wait", "wait_s", type=click.IntRange(1, 600), default=10, show_default=True, help="Seconds to wait for a camera."
)
def command(config_path: Path | None, as_json: bool, out: Path | None, wait_s: int) -> None:
    """Save the views as the VLA gets them: from the daemon if it is running, else from the cameras themselves."""
    from firmware_bridge.cameras.training import differences

    config = load_config(config_path)
    rig = rig_of(config.cameras, config.robot)
    unlike = differences(rig)
    if not rig.cameras:
        raise NavdError(unlike[0].message, remedy=unlike[0].remedy)
    from_daemon = config.runtime.is_live()
    note("Asking the daemon for its views." if from_daemon else "Opening the cameras.")
    views, troubles = _ask_daemon(config, wait_s) if from_daemon else _open_cameras(config, rig, wait_s)
    if views is None:
        raise NavdError(
            f"There are no views: {'; '.join(troubles.values()) or 'the cameras process is not running'}.",
            remedy="Start `navd sim serve`."
            if rig.simulated
            else "Check the cameras, and [cameras] in the configuration.",
        )
    document = {
        "ok": not views.lost,
        "from": "daemon" if from_daemon else "cameras",
        "simulated": rig.simulated,
        **_save(views, out or Path(time.strftime("views-%Y%m%d-%H%M%S"))),
        "absent": dict(views.absent),
        "height_m": round(views.camera_height_m, 3),
        "pose": views.pose.document() if from_daemon else None,
        "differences": [difference._asdict() for difference in unlike],
    }
    emit(as_json, document, _describe(document))
    if views.lost:
        raise SystemExit(1)


def _ask_daemon(config: Config, wait_s: float) -> Sight:
    from appliance.ipc import codec

    deadline = time.monotonic() + wait_s
    while True:
        answer = Client(config.runtime).views()
        views = codec.VIEWS.decode(base64.b64decode(answer["views"])) if answer["views"] else None
        if (views and not views.lost) or time.monotonic() > deadline:
            return views, answer["troubles"]


def _open_cameras(config: Config, rig: Rig, wait_s: float) -> Sight:
    from appliance.field.calibration.stored import load_calibration
    from firmware_bridge.cameras.opening import open_cameras

    correction = load_calibration(config.state_dir, config.robot).cameras.of(config.cameras).correction
    with contextlib.closing(open_cameras(rig, config.robot, lambda _: Pose())) as cameras:
        deadline = time.monotonic() + wait_s
        while True:
            views = cameras.read(2.0)
            if (views and not views.lost) or time.monotonic() > deadline:
                return correction.apply(views) if views else None, cameras.troubles


def _save(views: Views, folder: Path) -> Document:
    from PIL import Image

    pictures = {name: Image.fromarray(image) for name, image in zip(VIEW_NAMES, views.images, strict=True)}
    files = {name: folder.resolve() / f"{name}.png" for name in (*VIEW_NAMES, "sheet")}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, picture in (pictures | {"sheet": _sheet(pictures, views)}).items():
            picture.save(png := io.BytesIO(), "PNG")
            write_atomically(files[name], png.getvalue())  # An absent view too, black, so no older one is left there.
    except OSError as error:
        raise InputError(f"Cannot save to {folder}: {error.strerror}.", remedy="Name a folder with --out.") from None
    present = {name: str(files[name]) for name in VIEW_NAMES if name not in views.absent}
    return {"views": present, "sheet": str(files["sheet"])}


def _sheet(pictures: dict[str, Image.Image], views: Views) -> Image.Image:
    from PIL import Image, ImageDraw, ImageFont

    width, height = pictures["front"].size
    sheet = Image.new("RGB", (width * len(SHEET_ORDER), height + CAPTION_PX), "white")
    font = ImageFont.load_default(CAPTION_PX * 0.6)
    for index, name in enumerate(SHEET_ORDER):
        sheet.paste(pictures[name], (index * width, CAPTION_PX))
        caption = f"{name} (no picture)" if name in views.absent else name
        ImageDraw.Draw(sheet).text(((index + 0.5) * width, CAPTION_PX / 2), caption, "black", font, "mm")
    return sheet


def _describe(document: Document) -> str:
    places = document["views"] | {name: f"none: {why}" for name, why in document["absent"].items()}
    return table(
        [
            *((name.capitalize(), places[name]) for name in VIEW_NAMES),
            ("Sheet", document["sheet"]),
            ("Drawn by", document["simulated"] and "the simulator"),
            *(("Differs", f"{unlike['message']} {unlike['remedy']}") for unlike in document["differences"]),
        ]
    )
