"""Write docs/tools.md and the catalogue from the registry: python -m tests.support.tool_reference."""

import json
from pathlib import Path

from glmem.agent import catalogue
from glmem.agent.registry import TOOLS
from glmem.text.tokens import estimate_tokens

PAGE = Path(__file__).parents[2] / "docs" / "tools.md"


def definition_tokens():
    definitions = [tool.to_json() for tool in TOOLS.values()]
    return estimate_tokens(json.dumps(definitions, separators=(",", ":")))


def _section(tool):
    lines = [f"## `{tool.name}`", "", tool.description, ""]
    for name, field in tool.schema["properties"].items():
        values = ", ".join(f"`{value}`" for value in field.get("enum", ())) or field["type"]
        if "minimum" in field:
            values += f", from {field['minimum']}"
        if name in tool.schema.get("required", ()):
            values += "; required"
        notes = f": {field['description']}" if "description" in field else ""
        lines.append(f"- `{name}` ({values}){notes}")
    return "\n".join(lines)


def render():
    head = (
        "# Tool reference\n\n"
        "The tools as a model is told about them. [Agents](agents.md#the-tools) explains how they behave.\n"
        f"As compact JSON, the {len(TOOLS)} definitions take {definition_tokens():,} tokens by "
        "glmem's estimate.\n"
        "`python -m tests.support.tool_reference` generates this page."
    )
    return "\n\n".join([head, *map(_section, TOOLS.values())]) + "\n"


def render_catalogue():
    content = {
        "definitions": {name: tool.to_json() for name, tool in TOOLS.items()},
        "without_project": [name for name, tool in TOOLS.items() if not tool.needs_project],
    }
    return json.dumps(content, indent=1) + "\n"


if __name__ == "__main__":
    catalogue.FILE.write_bytes(render_catalogue().encode())
    PAGE.write_bytes(render().encode())
