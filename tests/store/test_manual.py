"""What docs/files.md says is what the code does."""

import json
import re
from pathlib import Path

from glmem.store.settings.user import OPTIONS, Config

PAGE = (Path(__file__).parents[2] / "docs" / "files.md").read_text("utf-8")


def test_the_library_example_prints_what_the_page_shows(project, capsys):
    code, output = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", PAGE, re.DOTALL).groups()
    exec(code, {})
    assert capsys.readouterr().out == output


def test_the_page_has_every_setting_with_its_default():
    for key in OPTIONS:
        assert f"| `{key}` | `{json.dumps(getattr(Config(), key))}` |" in PAGE
