"""Saying a schema's defaults and limits in its descriptions, since some hosts hide those keywords from the model."""

import json

from video_context.core.schemas import Schema, alternatives


def with_limits_in_words(schema: Schema) -> Schema:
    """Return a simplified schema in which each field's description ends with its default and its limits."""
    worded = dict(schema)
    if "properties" in schema:
        worded["properties"] = {name: _describe(field) for name, field in schema["properties"].items()}
    if "items" in schema:
        worded["items"] = with_limits_in_words(schema["items"])
    if "anyOf" in schema:
        worded["anyOf"] = [with_limits_in_words(choice) for choice in schema["anyOf"]]
    return worded


def _describe(field: Schema) -> Schema:
    sentences = [field["description"]] if "description" in field else []
    if "default" in field:
        default = field["default"]
        sentences.append(f"Default {default if isinstance(default, str) else json.dumps(default)}.")
    for choice in alternatives(field):
        if limit := _limit(choice):
            sentences.append(limit)
    worded = with_limits_in_words(field)
    if sentences:
        worded["description"] = " ".join(sentences)
    return worded


def _limit(schema: Schema) -> str | None:
    if "maximum" in schema:
        if schema.get("minimum"):
            return f"From {schema['minimum']} to {schema['maximum']}."
        return f"At most {schema['maximum']}."
    if "maxLength" in schema:
        return f"At most {schema['maxLength']} characters."
    if "maxItems" in schema and schema["maxItems"] != schema.get("minItems"):
        return f"At most {schema['maxItems']} items."
    return None
