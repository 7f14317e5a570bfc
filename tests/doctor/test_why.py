import json
import sys
import unicodedata

import pytest

from glmem.doctor.why import explain
from glmem.store.creation import init_project
from glmem.store.memory import Memory
from tests.support.stores import stamped, tree, write

pytestmark = pytest.mark.usefixtures("extension")


def verdicts(memory, text):
    return [answer.verdict for answer in explain(memory, text)]


def test_text_that_is_injected_is_found_however_it_is_typed(memory):
    memory.add("테스트는 Vitest를\n사용한다.")
    for text in ("vitest를  사용", unicodedata.normalize("NFD", "테스트는"), "사용 테스트"):
        assert verdicts(memory, text) == ["injected"]
    assert verdicts(memory, "jest") == ["never_saved"]


def test_notes_old_logs_and_finished_tasks_are_not_injected(memory, root):
    memory.add("Tax is rounded once.", file="notes/tax.md")
    memory.add("A later day.", file=memory.daily())
    memory.add("Fixed the tax bug.", file="daily/2020-01-01.md")
    write(root / "SCRATCHPAD.md", "# Scratchpad\n\n- [ ] File tax\n- [x] Test tax\n")
    answers = explain(memory, "tax")
    assert [answer.verdict for answer in answers] == ["injected", *["not_injected"] * 3]
    assert "SCRATCHPAD.md:4" in answers[-1].message


def test_a_flag_that_is_off_and_the_budget_are_named_with_their_fix(memory, root):
    memory.add("Use pnpm.", "global")
    write(root / "MEMORY.md", stamped(*(f"Rule <{n}> of the shop." for n in range(200))))
    write(root / "pi_gl_settings.json", '{"budget": 500, "injectGlobal": false}')
    (flag,), (budget,) = explain(memory, "pnpm"), explain(memory, "<100>")
    assert (flag.verdict, flag.fix) == ("flag_off", "Run `glmem inject --global on`.")
    assert (budget.verdict, "budget of 500" in budget.message) == ("over_budget", True)


def test_a_deletion_says_who_made_it_and_its_fix_works(memory, agent):
    memory.add("A later day.", file=memory.daily())
    memory.add("Deployed on a Friday.", file="daily/2020-01-01.md")
    agent.delete(memory.add("Never deploy on a Friday."))
    log, deletion = explain(memory, "on a friday")
    assert (log.verdict, deletion.verdict) == ("not_injected", "deleted")
    assert "by an agent, pi 0a99" in deletion.message
    memory.history.revert(int(deletion.fix.split("`")[1].split()[-1]))
    assert verdicts(memory, "never deploy") == ["injected"]


def test_a_wipe_that_glmem_has_not_yet_seen_is_found_without_recording_it(memory, root, home):
    memory.add("Use pnpm.")
    memory.close()
    write(root / "MEMORY.md", "")
    before = tree(home)
    (answer,) = explain(memory, "pnpm")
    assert (answer.verdict, "outside glmem" in answer.message) == ("deleted", True)
    assert tree(home) == before


def test_text_that_was_saved_in_another_project_is_traced_there(memory, home):
    init_project(home / "blog")
    with Memory(home / "blog") as blog:
        blog.add("Posts are Markdown.")
    (answer,) = explain(memory, "posts are")
    assert (answer.verdict, str(home / "blog") in answer.message) == ("elsewhere", True)


def test_the_command_masks_secrets_and_leaves_no_journal_behind(glmem, root, home):
    token = "ghp_" + "a1B2c3" * 6
    write(root / "MEMORY.md", f"The deploy key is {token}")
    before = tree(home)
    said = glmem("doctor", "--why", "deploy key").stdout
    assert ("injected now" in said, token in said) == (True, False)
    assert (
        json.loads(glmem("doctor", "--why", "x-ray", "--json").stdout)[0]["verdict"]
        == "never_saved"
    )
    assert "Give some" in glmem("doctor", "--why", " ", status=1).stderr
    assert tree(home) == before


def test_other_words_for_a_saved_thing_show_the_near_match(memory, home):
    entry = memory.add("Run the test suite with nox, never with bare pytest.")
    memory.add("Invoices are sent on Mondays.")
    memory.close()
    before = tree(home)
    (answer,) = explain(memory, "uses nox for tests")
    assert (answer.verdict, answer.entry.id) == ("near_match", entry.id)
    assert "injected now" in answer.message
    assert verdicts(memory, "load test the gateway") == ["never_saved"]
    assert tree(home) == before


def test_a_broken_extension_is_named_beside_the_answer(memory, extension):
    memory.add("Use pnpm.")
    assert "broken" not in explain(memory, "pnpm")[0].message
    write(extension, extension.read_text("utf-8").replace(json.dumps(sys.executable), '"/gone"'))
    (answer,) = explain(memory, "pnpm")
    assert ("interpreter that is gone" in answer.message, "install" in answer.fix) == (True, True)


def test_what_is_not_injected_is_said_to_come_by_recall_unless_that_is_off(memory):
    memory.add("Tax is rounded once.", file="notes/tax.md")
    assert "Automatic recall brings it" in explain(memory, "tax")[0].message
    write(memory.dirs.config / "config.toml", "auto_recall = false")
    assert "auto_recall true" in explain(memory, "tax")[0].fix
    memory.set_injection({"local": False})
    assert "recall" not in explain(memory, "tax")[0].message
