"""The OpenAPI document, made from the routes' own types."""

import inspect
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from scheduler.web.calls import (
    BASE,
    JSON,
    ROUTES,
    TEXT,
    YAML,
    Call,
    ErrorReply,
    Parameters,
    Route,
    aside,
    route,
)

_ANY_TEXT = {"schema": {"type": "string"}}
# The server adds these by itself, since the metrics port has them too.
_PLAIN = {
    "/healthz": "200 while the process runs.",
    "/readyz": "200 while its view of the cluster is current, else 503.",
    "/metrics": "Prometheus metrics.",
    f"{BASE}/metrics": "The same as /metrics.",
}


@route("/openapi.json", dict[str, Any], needs_leader=False)
async def openapi(call: Call, _: Parameters) -> object:
    """This document."""
    return await aside(document)


@cache
def document() -> dict[str, Any]:
    adapters = [TypeAdapter(ErrorReply), *(each.reply for each in ROUTES)]
    found, definitions = TypeAdapter.json_schemas(
        [(number, "serialization", adapter) for number, adapter in enumerate(adapters)],
        ref_template="#/components/schemas/{model}",
    )
    error, *replies = (found[number, "serialization"] for number in range(len(adapters)))
    paths = {
        each.path: {each.method.lower(): _operation(each, reply, error)}
        for each, reply in zip(ROUTES, replies, strict=True)
    }
    for path, summary in _PLAIN.items():
        responses = {"200": {"description": "OK", "content": {TEXT: _ANY_TEXT}}}
        paths[path] = {"get": {"summary": summary, "responses": responses}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Fairlead", "version": version("fairlead-scheduler")},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"kubernetes": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{}, {"kubernetes": []}],
    }


def _operation(each: Route, reply: object, error: object) -> dict[str, Any]:
    fields = each.parameters.model_json_schema().get("properties", {})
    in_path = [name for name in fields if f"{{{name}}}" in each.path]
    content = {kind: {"schema": reply} if kind == JSON else _ANY_TEXT for kind in each.media}
    body = {"requestBody": {"content": {YAML: _ANY_TEXT}}} if each.method == "POST" else {}
    return {
        **body,
        "summary": inspect.getdoc(each.handler),
        "parameters": [
            {
                "name": name,
                "in": "path" if name in in_path else "query",
                "required": name in in_path,
                "schema": schema,
            }
            for name, schema in fields.items()
        ],
        "responses": {
            str(each.status): {"description": HTTPStatus(each.status).phrase, "content": content},
            "default": {"description": "Error", "content": {JSON: {"schema": error}}},
        },
    }
