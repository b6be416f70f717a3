"""The OpenAPI document, made from the routes' own types."""

import inspect
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from scheduler.web.calls import ROUTES, Call, ErrorReply, Parameters, Route, route


@route("/openapi.json", dict[str, Any], needs_leader=False)
async def openapi(call: Call, _: Parameters) -> object:
    """This document."""
    return document()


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
    return {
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
            "200": {"description": "OK", "content": {"application/json": {"schema": reply}}},
            "default": {"description": "Error", "content": {"application/json": {"schema": error}}},
        },
    }
