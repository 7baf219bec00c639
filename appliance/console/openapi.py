"""The API's description in OpenAPI 3.1, made from its table. `scripts/openapi` writes it to docs/openapi.json."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from appliance.console.endpoints import Endpoint
from appliance.console.roles import Role
from appliance.console.streams import LINES
from appliance.ipc import answers
from appliance.topics.messages import Document

_ABOUT = (
    "Each operation's `x-role` is the least role that may use it: anyone, viewer, scheduler, operator or local. "
    "The Unix socket has the role local, and needs no token. Version 1 may gain endpoints and keys, and loses none. "
    f"For {LINES}, the schema is that of each line."
)
_PROBLEMS = (
    "400 for bad input, 401 for no valid token, 403 for the wrong role, origin or host, 404 for no such thing, "
    "409 for a refusal, and 429 for too many connections."
)


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def describe(endpoints: Sequence[Endpoint]) -> Document:
    kinds = dict.fromkeys([answers.Problem, *(kind for endpoint in endpoints for kind in _kinds(endpoint))])
    by_key, shared = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in kinds],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Untitled,
    )
    schemas = {kind: schema for (kind, _), schema in by_key.items()}
    paths: dict[str, Document] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    problem = {"description": _PROBLEMS, "content": {"application/json": {"schema": schemas[answers.Problem]}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "navd operator API", "version": "1", "description": _ABOUT},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Problem": problem},
            "schemas": shared["$defs"],
        },
    }


def _kinds(endpoint: Endpoint) -> Iterator[Any]:
    return (kind for kind in (endpoint.answer, endpoint.or_lines, endpoint.body) if kind is not None)


def _operation(endpoint: Endpoint, schemas: dict[Any, Document]) -> Document:
    content = {endpoint.media: {"schema": schemas[endpoint.answer]} if endpoint.answer else {}}
    if endpoint.or_lines:
        content[LINES] = {"schema": schemas[endpoint.or_lines]}
    operation: Document = {
        "operationId": "_".join([endpoint.method.lower(), *re.findall(r"\w+", endpoint.path.removeprefix("/v1"))]),
        "summary": endpoint.summary,
        "x-role": endpoint.role.label,
        "responses": {
            "200": {"description": "Done.", "content": content},
            "default": {"$ref": "#/components/responses/Problem"},
        },
    }
    if endpoint.role is Role.ANYONE:
        operation["security"] = [{}, {"token": []}]
    if parameters := list(_parameters(endpoint)):
        operation["parameters"] = parameters
    if endpoint.body:
        body = {"application/json": {"schema": schemas[endpoint.body]}}
        operation["requestBody"] = {"required": True, "content": body}
    return operation


def _parameters(endpoint: Endpoint) -> Iterator[Document]:
    for name in re.findall(r"{(\w+)}", endpoint.path):
        yield {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
    if endpoint.query:
        for name, schema in endpoint.query.model_json_schema(schema_generator=_Untitled)["properties"].items():
            yield {"name": name, "in": "query", "schema": schema}
