import pytest

from glmem.search.recall import Recall
from glmem.search.work import Work
from glmem.store.memory import Memory
from glmem.text.paths import spelling
from tests.support.stores import posix_only, write

FILE = "src/billing/tax_rules.py"


def matched(recall, path, **options):
    return [
        match.entry.text for match in recall.for_work(Work(paths=[str(path)]), **options).matches
    ]


@pytest.mark.parametrize(
    "written",
    [
        "Do not edit `src/billing/tax_rules.py`.",
        "Generated: **./src/billing/tax_rules.py**",
        "See [the rules](billing/tax_rules.py:12).",
        r"src\billing\Tax_Rules.py is generated",
        "tax_rules.py는 생성된 파일이다.",
        "設定はsrc/billing/にある。",
        "src/billing/는 건드리지 않는다.",
        "Everything in src/billing is audited.",
        "src/billing/** is audited",
        "src/**/*.py is audited",
        "TaxRules is generated.",
        r"D:\work\shop\src\billing\tax_rules.py is generated.",
        "/mnt/d/work/shop/src/billing/ is audited.",
    ],
)
def test_an_entry_may_name_a_file_in_many_ways(save, recall, written):
    save(written, "Unrelated.")
    assert matched(recall, FILE) == [written]


@pytest.mark.parametrize(
    "written",
    [
        "src/shipping/tax_rules.py is generated.",
        "src/billing/invoice.py is generated.",
        "src/billing/*.ts is generated.",
        "/home/me/other/src/billing/tax_rules.py is generated.",
        "https://example.com/src/billing/tax_rules.py",
        "Billing has tax rules.",
    ],
)
def test_another_file_is_no_match(save, recall, written):
    save(written)
    assert matched(recall, FILE) == []


def test_the_agent_may_spell_a_path_in_many_ways(save, recall, project):
    save(entry := f"{FILE} is generated.")
    windows = FILE.replace("/", "\\")
    for path in (
        f"@./{FILE}",
        project / FILE,
        f".\\{windows}",
        f"docs/../{FILE}",
        f"../shop/{FILE}",
    ):
        assert matched(recall, path) == [entry], path
    assert recall.for_work(Work(paths=[FILE])).matches[0].why == f"names {FILE}"
    assert matched(recall, project.parent / "other" / FILE) == []


@pytest.mark.parametrize(
    ("written", "path", "other"),
    [
        ("Never edit @types/env.d.ts.", "@types/env.d.ts", "@lib/env.d.ts"),
        ("types/env.d.ts is theirs.", "types/env.d.ts", "@types/env.d.ts"),
        ("Ask before you touch @lib/env.ts.", "lib/env.ts", "src/env.ts"),
        ("`Release Plan.md` is signed.", "docs/Release Plan.md", "docs/Test Plan.md"),
        ("Sign docs/Release Plan.md first.", "docs/Release Plan.md", "docs/Test Plan.md"),
        ("「docs/会議\u3000メモ.md」はShift_JIS。", "docs/会議\u3000メモ.md", "docs/会議.md"),
    ],
)
def test_a_path_may_have_an_at_sign_or_spaces(save, recall, written, path, other):
    save(written)
    assert [matched(recall, path), matched(recall, other)] == [[written], []]


def test_a_path_starts_where_the_agent_works(save, project):
    save(entry := f"{FILE} is generated.")
    (project / "src").mkdir()
    with Memory(project / "src") as memory, Recall(memory) as recall:
        assert matched(recall, "billing/tax_rules.py") == [entry]


@posix_only
def test_a_path_may_reach_the_project_through_a_link(save, recall, project, home):
    save(entry := f"{FILE} is generated.")
    (home / "link").symlink_to(project)
    assert matched(recall, home / "link" / FILE) == [entry]


def test_a_linked_worktree_has_the_paths_of_its_project(save, project):
    save(entry := "src/app.py is generated.")
    tree = project / ".worktrees/fix"
    write(tree / ".git", f"gitdir: {project}/.git/worktrees/fix\n")
    with Memory(tree) as memory, Recall(memory) as recall:
        assert (
            recall.for_work(Work(paths=[str(tree / "src/app.py")])).matches[0].entry.text == entry
        )


def test_windows_and_wsl_spell_one_path():
    ways = (r"C:\Users\me\a\b.py", "/mnt/c/Users/me/a/b.py", "/c/Users/me/a/b.py", "~/a/b.py")
    ways += (r"\\wsl$\Ubuntu\home\me\a\b.py", r"\\wsl.localhost\Ubuntu\home\me\a\b.py")
    assert {spelling(way) for way in ways} == {(("a", "b.py"), True)}


def test_files_outside_the_project_and_files_without_a_suffix(save, recall):
    save(ssh := "~/.ssh/config is managed by Ansible.", make := "The Makefile needs tabs.")
    for path in ("/home/me/.ssh/config", "~/.ssh/config", r"C:\Users\me\.ssh\config"):
        assert matched(recall, path) == [ssh], path
    assert matched(recall, "Makefile") == [make]


@pytest.mark.parametrize("size", [3, 100])
def test_a_folder_that_half_of_memory_names_is_no_match(save, recall, size):
    named = [f"Tidied part {n} of src/." for n in range(size)]
    save(*named, *(f"Fact {n}." for n in range(size)), own := "src/app.py is generated.")
    assert matched(recall, "src/other.py") == []
    assert matched(recall, "src/app.py") == [own]


def test_a_tree_of_the_project_or_a_namesake_folder_is_no_match(save, recall):
    save("\n".join(f"├── part{n}/" for n in range(40)), "scripts/ holds one-off repairs.")
    assert matched(recall, "part7/app.py") == []
    assert matched(recall, "vendor/lib/scripts/ci/run.sh") == []
    assert matched(recall, "scripts/2026/run.sh") == ["scripts/ holds one-off repairs."]


def test_the_file_goes_before_its_folder(save, recall):
    save(file := f"{FILE} is generated.", folder := "src/billing/ is audited.")
    assert matched(recall, FILE) == [file, folder]


def test_a_file_confirms_an_entry_that_the_prompt_half_matched(save, recall):
    save(entry := "Xero lets us exchange each token only once.", "Xero is used by two customers.")
    prompt = recall.for_prompt("the nightly contact import loses its token")
    assert not prompt.matches
    assert matched(recall, "xero/contacts.ts") == []
    assert matched(recall, "xero/contacts.ts", leads=prompt.leads) == [entry]


def test_a_word_of_the_prompt_does_not_count_again_in_the_file(save, recall):
    save("The finance team keeps its own copy of every coupon.")
    prompt = recall.for_prompt("쿠폰 입력칸 테두리가 두 겹으로 보여")
    assert (len(prompt.leads), prompt.matches) == (1, [])
    assert not recall.for_work(Work(paths=["web/CouponInput.tsx"]), leads=prompt.leads).entries
