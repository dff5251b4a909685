"""JSON schemas of arguments in the plain subset that every model's API takes, and reading arguments by them."""

import json
import os
from typing import Any

Schema = dict[str, Any]


def simplify(schema: Schema, definitions: Schema | None = None) -> Schema:
    """Rewrite one of pydantic's schemas without what some hosts refuse or what only costs a model tokens.

    Gemini refuses `const` and lists of types, and several hosts refuse references and `prefixItems`. Titles and
    null alternatives tell a model nothing.
    """
    if definitions is None:
        definitions = schema.get("$defs", {})
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    plain = {
        key: value
        for key, value in schema.items()
        if key not in ("title", "$ref", "$defs", "discriminator") and value not in (None, [])
    }
    if "const" in plain:
        plain["enum"] = [plain.pop("const")]
    if "properties" in plain:
        plain["properties"] = {name: simplify(each, definitions) for name, each in plain["properties"].items()}
    if "prefixItems" in plain:
        plain["items"] = {"anyOf": plain.pop("prefixItems")}
    if "items" in plain:
        plain["items"] = simplify(plain["items"], definitions)

    listed = plain.pop("anyOf", []) + plain.pop("oneOf", [])
    if isinstance(plain.get("type"), list):
        listed += [{"type": name} for name in plain.pop("type")]
    choices: list[Schema] = []
    for each in listed:
        for choice in alternatives(simplify(each, definitions)):
            if choice != {"type": "null"} and choice not in choices:
                choices.append(choice)
    if len(choices) > 1:
        return plain | {"anyOf": choices}
    return choices[0] | plain if choices else plain


def alternatives(schema: Schema) -> list[Schema]:
    """Return the schemas in a simplified schema's `anyOf`, or the schema itself if it has none."""
    choices: list[Schema] = schema.get("anyOf", [schema])
    return choices


def _object_schema(schema: Schema, value: dict[str, Any]) -> Schema | None:
    """Return the alternative that describes an object. Among several, a tag such as `op` decides."""
    for choice in alternatives(schema):
        fields = choice.get("properties")
        if fields and all(value.get(name) == tag for name, tag in tags(choice).items()):
            return choice
    return None


def tags(schema: Schema) -> dict[str, Any]:
    """Return the required fields of an object that can have only one value, with that value."""
    fields = schema["properties"]
    required = schema.get("required", [])
    return {name: fields[name]["enum"][0] for name in required if len(fields[name].get("enum", [])) == 1}


def coerce(value: Any, schema: Schema) -> Any:
    """Undo what hosts and models do to arguments, at any depth. What is still wrong is left for validation.

    They send an array or an object as a string of JSON, one item in place of a list, and null for "not given".
    """
    by_type = {choice.get("type"): choice for choice in alternatives(schema)}
    if isinstance(value, str) and by_type.keys() & {"array", "object"}:
        value = _decode(value, by_type)
    described = _object_schema(schema, value) if isinstance(value, dict) else None
    if described:
        fields = described["properties"]
        optional = fields.keys() - set(described.get("required", []))
        return {
            name: coerce(each, fields[name]) if name in fields else each
            for name, each in value.items()
            if each is not None or name not in optional
        }
    if array := by_type.get("array"):
        if len(by_type) == 1 and array.get("minItems", 0) <= 1 and _is_one_item(value):
            value = [value]
        if isinstance(value, list):
            return [coerce(each, array.get("items", {})) for each in value]
    return value


def _decode(value: str, by_type: dict[Any, Schema]) -> Any:
    """Return the array or object that a string spells in JSON, or else the string."""
    takes_text = "string" in by_type
    if not value.strip() and not takes_text:
        return []
    if not value.lstrip().startswith(("[", "{")) or (takes_text and os.path.lexists(value)):
        return value
    try:
        decoded = json.loads(value)
    except ValueError, RecursionError:
        return value
    lists_text = by_type.get("array", {}).get("items", {}).get("type") == "string"
    if lists_text and not (isinstance(decoded, list) and all(isinstance(each, str) for each in decoded)):
        return value  # "[1]" is then a name or a quote.
    return decoded


def _is_one_item(value: Any) -> bool:
    """Tell whether a value may stand for a list that holds only it."""
    if isinstance(value, str):
        # Broken JSON must be refused, rather than be stored as one tag or looked for as one quote.
        return not "".join(value.split()).startswith(('["', "['", "[{", "[[", '{"'))
    return isinstance(value, dict | int | float | os.PathLike)
