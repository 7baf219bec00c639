"""What a planner's work costs at the usual size and at ten times that: a mission, a workspace, a program, a gesture.

Times are this process's CPU time, so they hold on a busy machine. Memory is the peak that Python allocates, taken in a
second run, since tracing it is slow.
"""

import asyncio
import contextlib
import itertools
import os
import random
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean, median
from unittest import mock

import numpy as np

from appliance.errors import NavdError
from appliance.evaluation.bench import stand_in
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.link.messages import Briefing, Note, Picture, Text, ToolCall, ToolResult
from appliance.mission.settings import MissionSettings
from appliance.mission.tools import tool_specs
from appliance.planner.choice import choose_planner
from appliance.planner.engagement import Engagement
from appliance.programs.gestures.check import check
from appliance.programs.gestures.gesture import Gesture
from appliance.programs.legibility import illegibility
from appliance.programs.program import Program
from appliance.programs.workspace.curator import Curator, Submission
from appliance.programs.workspace.reading import Reader
from appliance.programs.workspace.repository import Repository
from appliance.programs.workspace.store import Workspace
from firmware_bridge.limbs import ARM_JOINTS

SIZES = {"usual": 1, "large": 10}
TRIALS = 5
PICTURE_BYTES = 20_000
CYCLE_CALLS = 22  # After which a conversation has filled its picture budget, and begins again.

_VIEWS = (Text(text="The view ahead:"), Picture(jpeg=random.Random(0).randbytes(PICTURE_BYTES))) * 4
_FUNCTION = 'def beside_{0}(x, y):\n    """A step to the side."""\n    return [x + 0.{0} * n for n in (1, 2)], y\n\n\n'
_RAISED = np.array([-0.8, 0.5, 0, 0.3, 0, 0, 0, -0.8, -0.5, 0, 0.3, 0, 0, 0])

Work = tuple[str, str, Callable[[], object]]  # Its name, its method, and the work itself.


def run(options: Options) -> list[Benchmark]:
    benchmarks = []
    settings = {"ANTHROPIC_API_KEY": "none", "no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}
    with stand_in.serving(think_s=0) as url, mock.patch.dict(os.environ, settings):
        asyncio.run(_mission(url, calls=1))  # Loads the SDK.
        for size, scale in SIZES.items():
            options.progress(f"The {size} size.")
            benchmarks += _calls(url, size, 50 * scale)
            for name, method, work in (*_workspace(options.folder / size, scale), _program(scale), _gesture(scale)):
                cpu_ms = median(_cpu_ms(work) for _ in range(options.trials or TRIALS))
                benchmarks += [
                    Benchmark(f"{name}_{size}", "ms", cpu_ms, method=f"CPU, median: {method}"),
                    Benchmark(f"{name}_memory_{size}", "MB", _peak_mb(work), method="Python's peak for that"),
                ]
    return sorted(benchmarks, key=lambda benchmark: benchmark.name.rpartition("_")[0])


def _calls(url: str, size: str, calls: int) -> list[Benchmark]:
    cpu_ms, sent_mb = map(fmean, zip(*asyncio.run(_mission(url, calls))[-CYCLE_CALLS:], strict=True))
    peak_mb = _peak_mb(lambda: asyncio.run(_mission(url, calls)))
    method = f"mean of the last {CYCLE_CALLS} of {calls} calls, each answered with 4 pictures of 20 kB"
    return [
        Benchmark(f"call_{size}", "ms", cpu_ms, method=f"CPU with Anthropic's SDK and no link, {method}"),
        Benchmark(f"call_sent_{size}", "MB", sent_mb, method=f"to the provider, {method}"),
        Benchmark(f"call_memory_{size}", "MB", peak_mb, method="Python's peak over that mission"),
    ]


async def _mission(url: str, calls: int) -> list[tuple[float, float]]:
    """For each call, the milliseconds of CPU that it took and the megabytes of its request."""
    mission, said = MissionSettings(), asyncio.Queue[ToolCall | Note]()
    budgets = mission.model_dump(include={"profile", "step_budget", "turn_budget", "time_budget_s"})
    planner = choose_planner("anthropic", "stand-in", url)
    engagement = Engagement(planner, said.put_nowait, asyncio.get_running_loop())
    tools = tool_specs(mission, has_policy=True)
    engagement.deliver(Briefing(mission_id="bench", instruction="Walk on.", robot="go2", tools=tools, **budgets))
    costs: list[tuple[float, float]] = []
    began_s, sent_mb = time.process_time(), 0.0
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(planner.close)
        stack.callback(engagement.cancel)
        while len(costs) < calls:
            if isinstance(message := await said.get(), Note):
                sent_mb = message.usage.input_tokens * stand_in.BYTES_PER_TOKEN / 1e6
                continue
            if message.name != "navigate_relative":
                raise NavdError(f"The planner gave the mission up: {message.arguments}")
            costs.append((1e3 * (time.process_time() - began_s), sent_mb))
            nodes = [{"id": len(costs) + each, "xy": [each / 3, 1.5]} for each in range(12)]
            status = {"outcome": "arrived", "walked_m": 1.0, "you_are_at_xy": [len(costs), 0.0], "nodes": nodes}
            began_s = time.process_time()
            engagement.deliver(ToolResult(call_id=message.call_id, ok=True, status=status, evidence=_VIEWS))
    return costs


def _workspace(folder: Path, scale: int) -> Iterator[Work]:
    """The large one is at the limits of a workspace. Its history is written straight into git's store."""
    workspace, numbers = Workspace(folder), itertools.count()
    files = {f"notes/room {number}.md": "The door is shut.\n" * 30 for number in range(4 * scale)}
    for number in range(3 * scale):
        files[f"skills/way_{number}.py"] = f"# {number}\n{_functions(7_000)}"
        files[f"tests/test_way_{number}.py"] = f"from skills import way_{number}\ndef test_it(): assert way_{number}\n"
    workspace.create()

    with contextlib.closing(Repository(folder)) as git, git.writing():
        listing, head = git.stored({path: text.encode() for path, text in files.items()}), git.head
        for _ in range(20 * scale):
            head = git.commit(listing, head, "bench", "A revision")
        git.advance(git.head, head)

    def keep() -> None:
        curator, note = Curator(workspace), f"Visit {next(numbers)}.\n"
        submission = Submission(base="current", changes={"notes/room 0.md": note}, author="bench", summary="A note")
        curator.accept(curator.submit(submission)["id"])

    size = f"{len(files)} files of {sum(map(len, files.values())) // 1000} kB, {20 * scale} revisions"
    asena = MissionSettings(bundle="asena")
    yield (
        "workspace_read",
        f"as a mission starts, with its files checked once before; {size}",
        lambda: Reader(workspace.revision(), asena).background(),
    )
    yield "workspace_log", size, workspace.log
    yield "workspace_keep", f"a change is tested and accepted, the sandboxes' own time left out; {size}", keep


def _program(scale: int) -> Work:
    source = f"from skills import door\n{_functions(9_900 * scale)}"

    def take_in() -> None:
        illegibility(Program.gather(source, {"door": ""}).source)

    return "program_intake", f"finding the skills of {10 * scale} kB of code, and whether it can be shown", take_in


def _gesture(scale: int) -> Work:
    times_s = np.linspace(0, 3 * scale, 150 * scale + 1)
    angles = _RAISED + 0.3 * np.sin(np.pi * times_s)[:, None]
    document = {"joint_names": list(ARM_JOINTS), "times_s": times_s.tolist(), "positions_rad": angles.tolist()}

    def examine() -> None:
        if not check(Gesture.model_validate(document)).ok:  # A refusal could end early.
            raise NavdError("The benchmark's gesture was refused.")

    examine()  # Loads the model.
    return "gesture", f"the check of {3 * scale} s and {len(times_s):,} poses, all 14 joints swinging", examine


def _functions(size_bytes: int) -> str:
    return "".join(_FUNCTION.format(f"{number:04}") for number in range(size_bytes // len(_FUNCTION.format("0000"))))


def _cpu_ms(work: Callable[[], object]) -> float:
    began_s = time.process_time()
    work()
    return 1e3 * (time.process_time() - began_s)


def _peak_mb(work: Callable[[], object]) -> float:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
