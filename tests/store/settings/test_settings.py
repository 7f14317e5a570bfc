import time
from datetime import UTC, datetime, timedelta

import pytest

from glmem.inbox.model import ModelCommand
from glmem.store.errors import RefusedError
from glmem.store.settings.user import config_path, set_option
from tests.support.stores import posix_only, write

CLEAN = '{"injectLocal":true,"injectGlobal":false}'
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "comments": b'// mine\r\n{\r\n  /* off */ "injectGlobal": false // why\r\n}\r\n',
    "trailing comma": b'{"injectGlobal":false,}',
    "other case": b'{"INJECTGLOBAL":false}',
    "unknown keys": b'{"x":{"injectGlobal":true,"y":[1,"//"]},"injectGlobal":false}',
}


@pytest.fixture
def path(root):
    return root / "pi_gl_settings.json"


@pytest.mark.parametrize("raw", SAVED.values(), ids=SAVED)
def test_settings_are_read_as_people_save_them_and_a_toggle_keeps_the_rest(memory, path, raw):
    write(path, raw)
    assert memory.settings().to_json() == {"injectLocal": True, "injectGlobal": False}
    memory.set_injection({"global": True})
    assert path.read_bytes() == raw.replace(b"false", b"true")


@pytest.mark.parametrize("value", ['"false"', '" Off "', "False", "0"])
def test_a_flag_is_off_however_that_is_spelled(memory, path, value):
    write(path, CLEAN.replace("false", value).encode("utf-16"))
    assert (memory.settings().inject_global, memory.settings().problem) == (False, "")


def test_a_key_is_added_in_the_files_own_layout_and_removed_again(memory, path):
    original = '{\n    "injectLocal": true // mine\n}\n'
    write(path, original)
    memory.set_project_settings({"budget": 500})
    assert '"injectLocal": true,\n    "budget": 500' in path.read_text()
    assert memory.settings().budget == 500
    memory.set_project_settings({"budget": None})
    assert path.read_text() == original


def test_without_a_file_both_flags_are_on(memory, path):
    path.unlink()
    assert memory.settings().to_json() == {"injectLocal": True, "injectGlobal": True}
    memory.set_injection({"global": False})
    assert path.read_text() == CLEAN + "\n"


@pytest.mark.parametrize(
    ("content", "place"),
    [
        ('{\n"injectLocal": true\n"injectGlobal": true}', "line 3: expected a comma"),
        ('{\n"injectLocal": "maybe"}', "line 2: injectLocal must be true or false"),
        ('{"budget": -1}', "line 1: budget must be a whole number"),
        ("[true]", "line 1: expected {"),
        ("", "line 1: the file is empty"),
    ],
)
def test_broken_settings_inject_nothing_and_name_file_and_line(memory, path, content, place):
    write(path, content)
    settings = memory.settings()
    assert settings.to_json() == {"injectLocal": False, "injectGlobal": False}
    assert f"{path}, {place}" in settings.problem


def test_a_toggle_never_overwrites_settings_that_it_cannot_read(memory, path):
    write(path, '{"mine": 1\n"injectLocal": true}')
    with pytest.raises(RefusedError, match="line 2"):
        memory.set_injection({"local": False})
    assert path.read_text() == '{"mine": 1\n"injectLocal": true}'


def test_the_environment_overrides_the_flags_without_writing(memory, path):
    write(path, CLEAN)
    settings = memory.settings({"GLMEM_INJECT_GLOBAL": "ON", "GLMEM_INJECT_LOCAL": "0"})
    assert settings.to_json() == {"injectLocal": False, "injectGlobal": True}
    assert (settings.overridden, path.read_text()) == ({"global", "local"}, CLEAN)
    unclear = memory.settings({"GLMEM_INJECT_LOCAL": "perhaps"})
    assert (unclear.inject_local, "GLMEM_INJECT_LOCAL" in unclear.problem) == (False, True)


def test_a_project_cannot_set_the_users_settings(memory, path):
    write(path, '{"global_everywhere": true, "refuse_secrets": false}')
    assert (memory.config.global_everywhere, memory.config.refuse_secrets) == (False, True)


def test_setting_an_option_keeps_comments_and_holds_at_once(memory):
    path = write(config_path(memory.dirs), "# mine\nbudget = 10 # small\n".encode("utf-8-sig"))
    assert memory.config.budget == 10
    set_option(memory.dirs, "budget", "2000")
    set_option(memory.dirs, "keys.delete", "x")
    assert path.read_text("utf-8").startswith("\ufeff# mine\nbudget = 2000 # small\n")
    assert (memory.config.budget, memory.config.keys) == (2000, {"delete": "x"})


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('budget = "lots"', "budget must be a whole number"),
        ("budgit = 5", "no setting 'budgit'"),
        ("keys = 3", "[keys] takes lines"),
        ("\nbudget = ", "not valid TOML"),
    ],
)
def test_a_bad_config_gives_the_defaults_and_a_warning(memory, content, complaint):
    path = write(config_path(memory.dirs), content)
    assert memory.config.budget == 8000
    (warning,) = memory.take_warnings()
    assert str(path) in warning
    assert complaint in warning


@pytest.mark.parametrize(("key", "value"), [("budgit", 1), ("budget", "-1"), ("poll", "maybe")])
def test_a_bad_option_is_refused(memory, key, value):
    with pytest.raises(RefusedError, match=key):
        set_option(memory.dirs, key, value)
    assert not config_path(memory.dirs).exists()


@posix_only
def test_the_day_is_utc_unless_the_boundary_is_local(memory, monkeypatch):
    now = datetime.now(UTC)
    hours = 13 if now.hour >= 12 else -13
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", f"FAR{-hours:+}")
            time.tzset()
            assert memory.daily() == f"daily/{now:%Y-%m-%d}.md"
            set_option(memory.dirs, "day_boundary", "local")
            assert memory.daily() == f"daily/{now + timedelta(hours=hours):%Y-%m-%d}.md"
    finally:
        time.tzset()


@pytest.mark.parametrize(
    "content",
    [
        'approve = "global"\ntheme = dark',
        'approve = "globl"',
        'aprove = "global"',
        '[keys]\ndelete = "x"\napprove = "global"',
        b"approve = \0\0\xff",
    ],
)
def test_a_mistake_in_the_config_never_turns_approval_off(memory, content):
    write(config_path(memory.dirs), content)
    assert memory.config.approve == "all"
    assert "approve = all" in " ".join(memory.take_warnings())


def test_a_config_that_cannot_be_parsed_keeps_history_and_asks_no_other_model(memory):
    write(config_path(memory.dirs), 'model_command = "local"\nauto_recall = false\ntheme = dark')
    assert (memory.config.retention_days, memory.config.auto_recall) == (0, False)
    with pytest.raises(RefusedError, match="not valid TOML"):
        ModelCommand.of(memory)
