import pytest

from glmem.context.snapshot import build_context
from glmem.review.queue import review
from tests.support.command_line import data, run
from tests.support.inbox import change, converse
from tests.support.stores import posix_only, write
from tests.support.tools import CREDENTIAL

TEST = "Always run `npm test`"


@pytest.mark.parametrize(
    ("instructions", "entry", "kind"),
    [
        ("- NEVER run: `npm run dev`, `npm run build`, `npm test`", TEST, "conflict"),
        (
            "Never run `npm run build` or `npm test` unless asked.",
            f"{TEST} after edits.",
            "conflict",
        ),
        ("Be brief. Do not run npm test.", "Always run npm test before committing.", "conflict"),
        ("**Never run:**\n- `npm test`", TEST, "conflict"),
        ("Avoid `npm test`.", "Make sure to run `npm test` before pushing.", "conflict"),
        ("`npm test` is forbidden.", "Tests are run with `npm test`.", "conflict"),
        ("`npm test`는 쓰지 마세요.", "항상 `npm test`를 돌린다.", "conflict"),
        ("Avoid `npm test` on a laptop.", TEST, None),
        ("Use pnpm, not npm.", "Use npm to install.", "conflict"),
        ("Use `Transform`, not `Rect`.", "Use `Rect` for menus.", None),
        ("- Staging is on port 80.\n- Staging is on port 81.", "Staging is on port 82.", None),
        ("Before a commit, run `make lint`.", "Don't run `make lint`: it hangs.", "conflict"),
        ("`npm test`는 절대 실행하지 마세요.", "커밋 전에 항상 `npm test`를 실행한다.", "conflict"),
        ("`npm test` は実行しないこと。", "必ず `npm test` を実行する。", "conflict"),
        ("# Dev\n- The dev server is on port 3000.", "The dev server is on port 4000.", "conflict"),
        (
            "## Never do\n- Force-push to the main branch",
            "Force-push to the main branch.",
            "conflict",
        ),
        ("## Git\n- **Never** force-push to main. Ask.", "Do not force-push to main!", "duplicate"),
        ("- 커밋 메시지는 영어로 작성합니다.", "커밋 메시지는 영어로 작성한다", "duplicate"),
        ("Never run `npm test` in production.", TEST, None),
        ("Never run `npm test` without the database.", TEST, None),
        ("Never run `npm test`.", "Always run `npm test -- --run`.", None),
        ("Never run `npm test`.", "CI will run `npm test` for each push.", None),
        ("If the database is down:\n- Do not run `npm test`.", TEST, None),
        ("Never run `npm test`.\n\nRun `npm test` when asked.", f"{TEST} when releasing.", None),
        ("## Bad examples\n- Store money in floats.", "Store money in floats.", None),
        ("Never force-push to main.", "Never force-push to main. It lost a day's work.", None),
        ("```\nNever run `npm test`.\n```", TEST, None),
    ],
)
def test_a_save_and_review_report_only_what_is_plain(
    tools, memory, project, instructions, entry, kind
):
    write(project / "AGENTS.md", instructions)
    reply = tools.memory_save(content=entry).text
    findings = review(memory)
    assert [finding.kind for finding in findings] == ([kind] if kind else [])
    assert ("AGENTS.md" in reply) == bool(kind)
    assert all(finding.reason in reply for finding in findings)


def test_the_files_are_neither_injected_nor_written(tools, memory, project):
    rule = f"Never run `npm test`: it needs the walrus {CREDENTIAL}.\n"
    file = write(project / "GEMINI.md", rule)
    reply = tools.memory_save(content=TEST).text
    assert ("contradicts GEMINI.md, line 1" in reply, CREDENTIAL in reply) == (True, False)
    assert "walrus" not in build_context(memory).text
    tools.refuse("memory_forget", id="Never run `npm test`")
    assert file.read_text() == rule


def test_a_packages_file_rules_only_its_own_entries(memory, project):
    write(project / "web" / "CLAUDE.md", "Never run `npm test`.")
    web, _, _ = (memory.add(f"{TEST} in {f}.", folder=f) for f in ("web", "api", ""))
    assert [finding.entries for finding in review(memory)] == [(web,)]


def test_learn_and_tidy_show_the_related_lines(memory, project, model):
    write(project / "AGENTS.md", "- Deploys go through flyctl.\n- Icons are 16px.")
    memory.add("Deploy with flyctl.")
    memory.add("Icons are small.", "global")
    converse("we always deploy by flyctl", "Noted.")
    for command in ("learn", "tidy"):
        sent = "".join(data(command, "--dry-run")["prompts"])
        assert 'file="AGENTS.md">- Deploys go through flyctl.</line>' in sent
        assert "16px" not in sent
    model.replies({"proposals": [change("delete", "e1", because="i1")]}, {"proposals": []})
    run("tidy", "--yes")
    assert [one["reason"] for one in data("inbox")] == ["The file says so. See AGENTS.md, line 1."]


@posix_only
def test_a_link_out_of_the_project_is_not_read(memory, project, home):
    (project / "AGENTS.md").symlink_to(write(home / "diary.md", "Never run `npm test`."))
    memory.add(TEST)
    assert review(memory) == []
