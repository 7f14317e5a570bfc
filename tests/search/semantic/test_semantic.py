import json
import os
import shutil
import time
from pathlib import Path

import pytest

from glmem.search import recall as searching
from glmem.search.embeddings import download_model
from glmem.store.errors import GlmemError
from glmem.store.settings.user import Config, set_option
from tests.support.stores import write

# Read on import, before each test gets a home of its own, so that the download is kept.
HUB = Path(os.environ.get("HF_HOME") or Path.home() / ".cache" / "huggingface")
FACTS = """\
- The customer gets a refund when a payment is taken twice.
- Pictures are shrunk before they are uploaded.
- Nightly jobs start at two.
- 배포는 금요일에 하지 않는다.
- 테스트는 매일 실행한다.
- 設定は環境変数に保存する。
- Die Datenbank wird jede Nacht gesichert.
- Der Schlüssel liegt im Tresor.
"""
PICTURES = "- Pictures are shrunk before they are uploaded."


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The default model, as a folder."""
    from huggingface_hub import constants

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_HUB_CACHE", str(HUB / "hub"))
        try:
            return download_model(Config.embedding_model).tokenizer.parent
        except GlmemError as error:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


@pytest.fixture
def turn_on(root, memory, recall, model, monkeypatch):
    monkeypatch.setattr(searching, "_MODEL_SECONDS", 60)
    write(root / "MEMORY.md", FACTS)

    def turn_on(folder=model):
        set_option(memory.dirs, "embedding_model", str(folder))
        set_option(memory.dirs, "semantic", True)
        recall.sync()
        recall.embed()

    return turn_on


def test_the_command_turns_on_search_by_meaning(root, glmem, model):
    write(root / "MEMORY.md", FACTS)
    env = {"HF_HUB_CACHE": str(HUB / "hub")}

    def search():
        done = glmem("search", "tiny thumbnails", "--json", env=env)
        return [entry["text"] for entry in json.loads(done.stdout)]

    assert "8 of 8 entries embedded" in glmem("semantic", "on", env=env).stdout
    assert search() == [PICTURES]
    glmem("semantic", "off")
    assert "is off" in glmem("semantic", "status").stdout
    assert search() == []


def test_an_english_model_leaves_other_languages_to_the_words(turn_on, found):
    queries = ["배포 일정", "設定はどこ", "날씨가 좋다", "Wann wird die Datenbank gesichert"]
    before = [found(query) for query in queries]
    turn_on()
    assert [found(query) for query in queries] == before
    assert found("photo compression") == [PICTURES]


def test_a_new_entry_is_found_at_once_and_embedded_in_the_background(
    turn_on, memory, recall, found
):
    turn_on()
    memory.add("The automobile needs petrol.", type="bug")
    assert found("petrol")[0] == "The automobile needs petrol."
    deadline = time.monotonic() + 30
    while recall.embedded() != (9, 9) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert found("car fuel", type="bug") == ["The automobile needs petrol."]
    memory.delete(memory.entries()[-1])
    assert found("car fuel") == []


def test_another_model_embeds_everything_again(turn_on, memory, recall, found, model, tmp_path):
    turn_on()
    shutil.copytree(model, tmp_path / "other")
    set_option(memory.dirs, "embedding_model", str(tmp_path / "other"))
    assert recall.embedded() == (0, 8)
    turn_on(tmp_path / "other")
    assert found("tiny thumbnails") == [PICTURES]


def test_a_broken_model_costs_only_a_warning(turn_on, memory, found, tmp_path):
    for name in ("tokenizer.json", "model.onnx"):
        write(tmp_path / "broken" / name, "junk")
    turn_on(tmp_path / "broken")
    assert found("pictures") == [PICTURES]
    assert "Cannot load the model" in memory.take_warnings()[0]


def test_an_agents_search_never_downloads(home, memory, glmem):
    memory.add("Found by its words.")
    set_option(memory.dirs, "semantic", True)
    done = glmem(
        "tool", "memory_recall", '{"query": "words"}', env={"HF_HUB_CACHE": str(home / "hub")}
    )
    assert "Found by its words." in done.stdout
    assert not (home / "hub").exists()


def test_recall_goes_by_meaning_too_but_loads_no_model(memory, recall, turn_on):
    asked = "jpegs are made smaller prior to sending"
    turn_on()
    assert [match.entry.text for match in recall.for_prompt(asked).matches] == [PICTURES]
    assert not recall.for_prompt("write a poem about a walrus").matches
    with searching.Recall(memory) as fresh:
        assert not fresh.for_prompt(asked).matches
