"""A tool's arguments as a model is told of them: as a schema, and in words when it has got them wrong."""

import reprlib
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import ErrorDetails

from appliance.link.messages import ToolSpec

PROBLEMS_TOLD = 6


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_UntitledSchema)
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def complaint(error: ValidationError, spec: ToolSpec) -> str:
    problems = dict.fromkeys(map(_problem, error.errors()[:PROBLEMS_TOLD]))
    return f"{'; '.join(problems)}. {_usage(spec)}"


def _problem(error: ErrorDetails) -> str:
    argument = reprlib.repr(error["loc"][0]) if error["loc"] else "A key"
    if error["type"] == "missing":
        return f"{argument} is missing"
    if error["type"] == "extra_forbidden":
        return f"{argument} is not an argument"
    if error["type"] == "value_error":
        return f"{argument}: {error['ctx']['error']}"
    return f"{argument} cannot be {reprlib.repr(error['input'])}"


def _usage(spec: ToolSpec) -> str:
    schema = spec.parameters
    arguments = [
        f"{name} ({'' if name in schema.get('required', ()) else 'optional, '}{_choices(field)})"
        for name, field in schema["properties"].items()
    ]
    return f"{spec.name} takes {', '.join(arguments) or 'no arguments'}."


def _choices(schema: Mapping[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_choices, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(filter(None, schema["enum"]))
    if "items" in schema:
        sizes = " to ".join(map(str, sorted({schema["minItems"], schema["maxItems"]})))
        return f"list of {sizes} items, each {_choices(schema['items'])}"
    if "maximum" in schema:
        return f"{schema['type']} from {schema['minimum']:g} to {schema['maximum']:g}"
    return str(schema["type"])


class _UntitledSchema(GenerateJsonSchema):
    """A title only repeats its argument's name, at a cost in tokens on every turn."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False
