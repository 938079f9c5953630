"""The JSON Schema of the YAML, from the table of keys that the parser reads."""

import json

from opsmith.read.keys import KEYS, PYTORCH_ONLY_KEYS


def json_schema() -> str:
    operator = {
        name: key.json_schema | {"description": key.description}
        for name, key in KEYS.items()
    }
    ignored = {"description": "Only means something inside PyTorch's own build."}
    definitions = {
        "type": "string",
        "description": "Helper functions and constants for rules.",
    }
    properties = {
        **operator,
        "def": definitions,
        **dict.fromkeys(PYTORCH_ONLY_KEYS, ignored),
    }
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "The operators of a library",
        "type": "array",
        "items": {
            "type": "object",
            "properties": properties,
            "additionalProperties": False,
            "anyOf": [
                {"required": ["func"], "not": {"required": ["def"]}},
                {"required": ["def"], "maxProperties": 1},
            ],
        },
    }
    return json.dumps(schema, indent=2)
