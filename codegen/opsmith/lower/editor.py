"""The JSON Schema of the YAML, from the table of keys that the parser reads."""

import json

from opsmith.read.classes import CLASS_KEYS
from opsmith.read.keys import KERNEL_SCHEMA, KEYS, PYTORCH_ONLY_KEYS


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
        "class": {
            "type": "string",
            "description": "A TorchBind class, by its fields: `Name(Tensor t)`.",
        },
        **dict.fromkeys(PYTORCH_ONLY_KEYS, ignored),
    }
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "The operators of a library",
        "definitions": {"kernel": KERNEL_SCHEMA},
        "type": "array",
        "items": {
            "type": "object",
            "properties": properties,
            "additionalProperties": False,
            "anyOf": [
                {"required": ["func"], "properties": {"def": False, "class": False}},
                {"required": ["class"], "propertyNames": {"enum": CLASS_KEYS}},
                {"required": ["def"], "maxProperties": 1},
            ],
        },
    }
    return json.dumps(schema, indent=2)
