"""The table of commands. Each one's module is imported only when it runs, which keeps `--help` quick."""

import importlib
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from appliance.cli import stop
from appliance.cli.common import config_option, json_option

SECTIONS = {
    "Start here": {
        "demo": "Walk one instruction on a simulated robot.",
        "run": "Run the daemon in the foreground.",
        "status": "Show the state, the faults and who is driving.",
        "stop": "Stop the robot now, and latch.",
        "completion": "Print the script that lets a shell complete these commands.",
    },
    "Missions": {
        "arm": "Run the pre-flight checks and allow missions.",
        "mission": "Walk a plain-language instruction.",
        "go": "Walk to a stored place.",
        "ask": "Go and look, and come back with an answer.",
        "pause": "Halt, and keep the mission open.",
        "resume": "Continue the paused mission.",
        "correct": "Replace what is left of the mission's instruction.",
        "cancel": "Halt and end the mission, without a latch.",
        "disarm": "Halt, pause the mission and forbid motion.",
        "clear": "Clear a latch. The robot stays disarmed.",
    },
    "What the robot knows": {
        "place": "Name, list and remove places.",
        "route": "Teach and walk routes.",
        "zone": "Add, list and remove keep-out zones.",
        "site": "List, choose, export and import the buildings that it knows.",
        "vouch": "Give your word for dark floor that the LiDAR cannot see.",
    },
    "Setting up a robot": {
        "doctor": "Run the pre-flight checks.",
        "cameras": "Save the views as the VLA gets them.",
        "calibrate": "Measure the LiDAR's mount, the braking and the cameras.",
        "limits": "Show or choose the speed profile.",
        "drill": "Prove that the robot stops, and keep the evidence.",
        "stand": "Stand the robot up, ready to walk.",
        "sit": "Have the robot get down under control.",
    },
    "Afterwards, and from scripts": {
        "missions": "List, show or wait for missions.",
        "log": "Explain, report on, replay or repair a recording.",
        "feedback": "Say how a mission went, for its recording.",
        "events": "Print what happens, as lines of JSON.",
        "patrol": "Walk one round, and call a hook if it goes wrong.",
        "token": "Make, list and revoke tokens and login links.",
        "robot": "Keep the named robots that this machine reaches.",
    },
    "The service": {
        "install": "Install the service, and start it disarmed.",
        "upgrade": "Switch the service to new code, settings or engine.",
        "rollback": "Switch the service back to an earlier release.",
        "service": "Steps that the service's units run.",
    },
    "Planners": {
        "planner": "Run the planner's end of the link.",
        "pair": "Exchange keys between a robot and its planner.",
        "mcp": "Serve the robot's tools to an MCP client.",
        "program": "Run a program in the sandbox; approve programs and gestures.",
        "gesture": "Check and play gestures, and speak.",
        "workspace": "Show, improve and restore the planner's notes and skills.",
    },
    "Research": {
        "engine": "Build, verify and serve the VLA.",
        "train": "Train or fine-tune a VLA.",
        "sim": "Run and inspect the simulator.",
        "eval": "Run and score episodes of navigation.",
        "score": "Score predicted routes or answers as the benchmarks do.",
        "bench": "Measure navd on this machine.",
    },
}
COMMANDS = {name: summary for section in SECTIONS.values() for name, summary in section.items()}


@click.command("stop", help=COMMANDS["stop"])
@config_option
@click.option("--robot", "names", multiple=True, help="A named robot.")
@click.option("--all", "everything", is_flag=True, help="Every named robot, and every daemon on this machine.")
@json_option
def _stop(config_path: Path | None, names: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """`main` sends a stop before click is loaded. This one is for completion, and for whatever slips past it."""
    stop.stop(config_path, as_json, list(names), everything)


class LazyCommands(click.Group):
    """Its `commands` are bare names, from which click suggests the nearest to a mistyped one."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name == "stop":
            return _stop
        command: click.Command = importlib.import_module(f"appliance.cli.{cmd_name}").command
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [CompletionItem(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in section.items()])


@click.group(
    cls=LazyCommands,
    commands=[click.Command(name) for name in COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="navd")
def navd() -> None:
    """Walk a Unitree Go2 or G1 through a building on a plain-language instruction."""
