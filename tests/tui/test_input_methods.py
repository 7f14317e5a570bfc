import pytest

from glmem.tui.app import keys_behind
from tests.support.stores import stamped, texts, write
from tests.support.ui import running

TWO_SET = "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡㅃㅉㄸㄲㅆㅒㅖ"


@pytest.mark.parametrize(
    ("typed", "keys"),
    [
        (TWO_SET, "qwertyuiopasdfghjklzxcvbnmQWERTOP"),
        ("안녕 닭 왜 ㅄㅀㄳ", "dkssudekfrdhoqtfgrt"),
        ("ｊＧ７？／　・", "jG7?/ /"),
        ("jéあ漢", ""),
    ],
)
def test_the_keys_behind_what_an_input_method_sends(typed, keys):
    assert "".join(map(keys_behind, typed)) == keys


async def test_keys_work_with_an_input_method_on_and_fields_get_the_text(memory, root):
    write(root / "MEMORY.md", stamped("one", "two", "three"))
    async with running(memory) as ui:
        await ui.burst("ㅓ", "ｊ", "아", "머", *"ㅓｊ한", "ctrl+s")
        assert texts(memory.entries()) == ["one", "two", "ㅓｊ한"]
        await ui.burst("ｇ", "ㅇ", "ㅛ")
    assert memory.entries() == []
