"""A setup from what the user said. Later wins: the harness, the way's defaults, the suite, the preset, the user."""

import difflib
import json
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from appliance.errors import InputError
from appliance.evaluation.explaining import explained
from appliance.evaluation.lending import Lent
from appliance.evaluation.presets.catalogue import PRESETS
from appliance.evaluation.setup import CodecChanges, Setup, differences, flattened, nested
from appliance.evaluation.suites import tasks
from appliance.evaluation.suites.catalogue import SUITES
from appliance.evaluation.ways.catalogue import WAYS
from appliance.planner.providers.catalogue import PROVIDERS
from appliance.programs.workspace.reading import harnessed
from appliance.programs.workspace.revision import Revision
from appliance.programs.workspace.store import Workspace

PLANNERS_WITH_NO_MODEL = ("offline", "none", "shortest", "random")


def compose(given: Mapping[str, object], revision: Revision | None = None) -> Setup:
    """By dotted keys, such as {"suite": "legs", "mission.review_every": 16}. A `revision` is that of no folder."""
    known = flattened(Setup(suite=""))
    for key in given:
        _choose(key, known, "setting")
    suite, settings = SUITES.get(str(given.get("suite"))), dict(given)
    if (preset := given.get("preset")) is not None:
        settings = {**PRESETS[_choose(preset, PRESETS, "preset")].settings, **settings}
    task = tasks.task_of(str(given.get("suite")))
    of_the_task = tasks.defaults(task, settings)
    settings = {**(suite.defaults if suite else {}), **settings}
    if suite and suite.engine and not (settings.get("policy.engine") or settings.get("policy.url")):
        with explained():
            settings["policy.engine"] = pkgutil.resolve_name(suite.engine)()
    is_on_graphs = settings.get("data.graphs") and not settings.get("data.world")
    way = _choose(
        settings.setdefault("way", of_the_task.get("way", "graph" if is_on_graphs else "virtual")), WAYS, "way"
    )
    if revision := revision or _revision(settings):
        settings["workspace.revision"] = revision.id
    setup = _anchored(_validated({**WAYS[way].defaults, **of_the_task, **settings}))
    if revision:
        setup = setup.model_copy(update={"mission": harnessed(setup.mission, revision), "lent": Lent(revision)})
    tasks.check(task, setup)
    _check(setup)
    return setup


def read_setting(text: str) -> tuple[str, object]:
    """KEY=VALUE. A list is written in JSON, and `null` unsets."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text!r:.80} has no value.", remedy="Write it as mission.review_every=16.")
    try:
        return key, json.loads(value) if value.startswith("[") or value == "null" else value
    except (ValueError, RecursionError) as error:
        raise InputError(f"--set {key!s:.80}: the list is not valid JSON: {error}.") from None


def _revision(settings: Mapping[str, object]) -> Revision | None:
    folder, name = settings.get("workspace.folder"), settings.get("workspace.revision")
    if not folder:
        if name:
            raise InputError("`workspace.revision` needs a workspace.", remedy="Add --workspace DIR.")
        return None
    workspace = Workspace(Path(str(folder)).expanduser())
    return workspace.revision(workspace.entry(str(name) if name else None)["id"])


def _choose(name: object, choices: Mapping[str, object], noun: str) -> str:
    if not isinstance(name, str) or name not in choices:
        (nearest,) = difflib.get_close_matches(str(name)[:100], choices, n=1, cutoff=0)
        raise InputError(f"There is no {noun} {name!r:.100}.", remedy=f"The nearest is {nearest}.")
    return name


def _validated(settings: Mapping[str, object]) -> Setup:
    try:
        return Setup.model_validate(nested(settings))
    except ValidationError as error:
        problems = (
            f"`{'.'.join(map(str, each['loc']))}`: {each['msg'].removeprefix('Value error, ')}."
            for each in error.errors()
        )
        raise InputError(" ".join(problems)) from None


def _anchored(setup: Setup) -> Setup:
    """Workers start in other folders, and a run may be taken up from one."""

    def absolute(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: absolute(each) for key, each in value.items()}
        return value.expanduser().resolve() if isinstance(value, Path) else value

    suite = setup.suite if setup.suite in SUITES or not Path(setup.suite[:255]).suffix else Path(setup.suite)
    settings = absolute(setup.model_dump(exclude_unset=True) | {"suite": suite})
    return Setup.model_validate(settings | {"suite": str(settings["suite"])})


def _check(setup: Setup) -> None:
    """A setting that could not take effect would give a result under a false name."""
    planner, policy, mission = setup.planner, setup.policy, setup.mission
    if planner.name != "navgpt" and (planner.provider or setup.data.observations):
        why = f"--provider and --observations are NavGPT's, and the planner is {planner.name!r:.100}."
        raise InputError(why, remedy="Add --planner navgpt, or name the provider with --planner.")
    if planner.name in PLANNERS_WITH_NO_MODEL and (planner.model or planner.base_url):
        raise InputError(f"The planner {planner.name!r} uses no model.", remedy="Choose one that does with --planner.")
    if setup.workspace.revision and (planner.name not in PROVIDERS or setup.way not in ("virtual", "steps")):
        remedy = f"Give --planner {'|'.join(PROVIDERS)}, and --way virtual or steps."
        raise InputError(f"No workspace is read by {planner.name!r:.100} with --way {setup.way}.", remedy=remedy)
    if setup.data.site and setup.way != "virtual":
        raise InputError(f"Episodes are given a stored site only with --way virtual, not {setup.way}.")
    if mission.places and not setup.data.site:
        raise InputError("`mission.places` needs a site.", remedy="Add --set data.site=FILE, from `navd site export`.")
    if setup.way == "graph" and policy.configured:
        raise InputError("No VLA drives on a viewpoint graph.", remedy="Give R2R-CE episodes, or a map with --world.")
    needs_vla = planner.name == "none" or (setup.preset and PRESETS[setup.preset].checkpoint)
    if needs_vla and not policy.configured and setup.way != "loop":
        raise InputError("This run needs a VLA.", remedy="Give --engine DIR, or --set policy.url=URL.")
    if planner.name == "none" and mission.bundle not in ("full", "spatial_memory", "core"):
        raise InputError(f"The VLA cannot drive alone under the bundle {mission.bundle}, which does not offer it.")
    if policy.engine is None and setup.codec != CodecChanges():
        remedy = "Give --engine DIR." + " Or --set codec.token_budget=null, to unset the preset's." * bool(setup.preset)
        raise InputError("The codec can be changed only in an engine that this run loads.", remedy=remedy)
    for key in differences(flattened(Setup(suite="")), flattened(setup)):
        if key.partition(".")[0] in set(WAYS) - {setup.way} and not setup.preset:
            raise InputError(f"`{key}` has no effect with --way {setup.way}.")
    if setup.way == "steps" and mission.reviews_while_walking:
        remedy = "Set mission.review_mode=sequential, or use --way virtual."
        raise InputError("The step protocol has no clock, so nothing overlaps in it.", remedy=remedy)
