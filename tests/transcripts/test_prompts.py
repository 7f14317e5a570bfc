import pytest

from glmem.transcripts.prompts import request_of, typed_words


@pytest.mark.parametrize(
    "prompt",
    [
        "# Context from my IDE setup:\n\n## Open tabs:\n- a.py: a.py\n\n## My request for Codex:\nwhy?\n",
        "# Files mentioned by the user:\n\n## a.py: /a.py\n\n## My request for Codex:\nwhy?",
        "<ide_opened_file>The user opened a.py</ide_opened_file>\nwhy?",
        "<ide_opened_file>a.py</ide_opened_file><ide_selection>x = 1</ide_selection>why?",
        "why?\n<system-reminder>\nBe brief.\n</system-reminder>",
        '<file name="a.html">\n<file name="b">x</file> is a tag\n</file>\nwhy?',
        '<skill name="pdf" location="/s">\nRead PDFs.\n</skill>\n\nwhy?',
        "why?\n--- Content from referenced files ---\nContent from @a.py:\nx\n--- End of content ---",
        "why?\n<hook_context>&lt;glmem-guide&gt;</hook_context>",
    ],
)
def test_what_a_program_put_round_the_prompt_is_left_out(prompt):
    assert typed_words(prompt) == "why?"


@pytest.mark.parametrize(
    "prompt",
    [
        "why does <system-reminder> show up? Never print it.",
        "<system-reminder> tags keep showing up.\nNever print them.",
        "strip <glmem-guide>this</glmem-guide> from the log",
        "<glmem-guide> and </glmem-guide> are our tags",
        "parse this:\n```\n<system-reminder>x</system-reminder>\n```",
        "the heading is\n## My request for Codex:\nand we cut there",
    ],
)
def test_a_prompt_that_only_mentions_a_tag_stays_whole(prompt):
    assert typed_words(prompt) == prompt


def test_a_custom_command_stands_for_its_text_and_its_arguments(tmp_path):
    command = tmp_path / ".claude/commands/ops/cut.md"
    command.parent.mkdir(parents=True)
    command.write_text("---\nallowed-tools: Bash\n---\nPublish a release: $ARGUMENTS\n")

    assert request_of("/ops:cut the beta", tmp_path / "src") == "the beta\nPublish a release:"
    assert request_of("/unknown the beta", tmp_path) == "/unknown the beta"
    assert request_of("/etc/hosts is wrong", tmp_path) == "/etc/hosts is wrong"
