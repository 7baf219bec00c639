"""Holds the fakes to the real bindings. navd can use only what the fakes have, so this checks every name it uses."""

import enum
import inspect
import re

ONLY_IN_FAKES = {"builds", "faults", "counts", "GARBAGE"}


def differences(fake, real, path=""):
    """Names that the real thing lacks, other parameters than its docstrings give, and flags with another value."""
    members = fake.__members__ if isinstance(fake, enum.EnumType) else vars(fake)
    for name, member in members.items():
        is_imported = inspect.ismodule(member) or (
            inspect.ismodule(fake) and getattr(member, "__module__", fake.__name__) != fake.__name__
        )
        if name.startswith("_") or name in ONLY_IN_FAKES or is_imported or name == "TensorProto":
            continue
        if not hasattr(real, name):
            yield f"{path}{name} does not exist"
        elif inspect.isclass(member):
            yield from differences(member, getattr(real, name), f"{path}{name}.")
        elif isinstance(member, int) and int(member) != int(getattr(real, name)):
            yield f"{path}{name} has another value"
        elif inspect.isfunction(member):
            overloads = re.findall(rf"{name}\((self: .*)\) ->", getattr(real, name).__doc__ or "")
            ours = list(inspect.signature(member).parameters)
            if overloads and ours not in [re.findall(r"(\w+): ", text)[: len(ours)] for text in overloads]:
                yield f"{path}{name} does not take {ours}"
