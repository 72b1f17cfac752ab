"""The OpenAPI document, from the types that requests are checked against."""

from typing import Any

import msgspec

import clx
from clx.server import schemas
from clx.server.bodies import FORM_DATA
from clx.server.responses import JSON

_FILE: dict[str, Any] = {"application/octet-stream": {}}
_FORM_SCHEMA = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}, "required": ["file"]}
_UPLOAD = _FILE | {FORM_DATA: {"schema": _FORM_SCHEMA}}
_TYPES = (
    schemas.PredictRequest,
    schemas.PredictReply,
    schemas.ExplainRequest,
    schemas.ExplainReply,
    schemas.ModelReply,
    schemas.Health,
    schemas.Refusal,
    schemas.ExplainErrorResponse,
    schemas.FileQuery,
)


def describe(needs_token: bool) -> dict[str, Any]:
    references, components = msgspec.json.schema_components(_TYPES, ref_template="#/components/schemas/{name}")
    content = {kind: {JSON: {"schema": reference}} for kind, reference in zip(_TYPES, references, strict=True)}

    def operation(
        name: str, summary: str, gives: Any, takes: Any = None, error_type: type[schemas.Refusal] = schemas.Refusal
    ) -> dict[str, Any]:
        refused = {"description": "A refusal, with its reason.", "content": content[error_type]}
        responses = {"200": {"description": "The answer.", "content": gives}, "4XX": refused}
        body = {"requestBody": {"required": True, "content": takes}} if takes else {}
        return {"operationId": name, "summary": summary, "responses": responses} | body

    query = components.pop(schemas.FileQuery.__name__)
    parameters = [{"name": name, "in": "query", "schema": schema} for name, schema in query["properties"].items()]
    posts = [
        operation("predict", "Label texts.", content[schemas.PredictReply], content[schemas.PredictRequest]),
        operation(
            "explain",
            "Each word's share, and each segment's weight.",
            content[schemas.ExplainReply],
            content[schemas.ExplainRequest],
            schemas.ExplainErrorResponse,
        ),
        operation("sort", "Label a file's rows.", _FILE, _UPLOAD) | {"parameters": parameters},
    ]
    gets = [
        operation("model", "The classes, and each language's verdict.", content[schemas.ModelReply]),
        operation("metrics", "Counts and drift, for Prometheus.", {"text/plain": {}}),
        operation("health", "Whether the model on disk is served.", content[schemas.Health]) | {"security": []},
    ]
    methods = {"post": posts, "get": gets}
    return {
        "openapi": "3.1.0",
        "info": {"title": "clx", "version": clx.__version__},
        "servers": [{"url": "/"}],
        "paths": {f"/{each['operationId']}": {method: each} for method, listed in methods.items() for each in listed},
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if needs_token else [],
    }
