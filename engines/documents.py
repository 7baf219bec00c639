"""Reading the JSON files of bundles and engines, with errors that name the file and the field."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from engines.errors import BadInput

MAX_DOCUMENT_BYTES = 64 << 20  # Qwen's tokenizer.json, the largest, has 11 MB.

Model = TypeVar("Model", bound=BaseModel)


def read_json(path: Path, remedy: str) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise BadInput(f"{path} is larger than {MAX_DOCUMENT_BYTES >> 20} MB.", remedy)
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", remedy) from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not valid JSON: {error}.", remedy) from error
    if not isinstance(document, dict):
        raise BadInput(f"{path} does not hold a JSON object.", remedy)
    return document


def validate(model: type[Model], document: object, source: object, remedy: str = "") -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(str(part) for part in first["loc"])
        problem = first["msg"].removeprefix("Value error, ")
        raise BadInput(f"{source}: {field}: {problem}." if field else f"{source}: {problem}.", remedy) from error
