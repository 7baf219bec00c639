"""The simulator's and the engine's errors, as the operator's."""

from collections.abc import Iterator
from contextlib import contextmanager

from appliance.errors import InputError, NavdError
from engines.errors import BadInput, EngineError
from sim_shim.errors import SimulatorError, WorldError

EXPORT_PACKAGES = ("torch", "safetensors", "onnx", "onnx_ir", "onnxscript")


@contextmanager
def explained(opening: str = "", robot: str = "") -> Iterator[None]:
    try:
        yield
    except (SimulatorError, EngineError) as error:
        kind = InputError if isinstance(error, WorldError | BadInput) else NavdError
        raise kind(f"{opening}{error}", robot, error.remedy if isinstance(error, EngineError) else "") from error
    except ModuleNotFoundError as error:
        if error.name not in EXPORT_PACKAGES:
            raise
        remedy = "Install navd's `export` extra, or export on another machine and run `navd engine compile` here."
        raise NavdError(f"Working with a bundle needs {error.name}, which is not installed.", robot, remedy) from error
