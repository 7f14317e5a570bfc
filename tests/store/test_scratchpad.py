import pytest

from glmem.store.errors import ConflictError, NotFoundError, RefusedError
from tests.support.stores import stamp, texts, write

PAD = f"""# Scratchpad

Some prose, with - [ ] in it.

## Now
{stamp()}
- [ ] ship
  - [X] write tests
    a remark
  - [ ] tag it
* [x] 배포 확인

```
- [ ] only an example
```

## Later
1. [ ] rest
+ [ ] Ship again"""


@pytest.fixture(params=["\n", "\r\n"], ids=["lf", "crlf"])
def pad(request, root):
    """Gives the scratchpad's text, having checked that its line ends are those it began with."""
    path = write(root / "SCRATCHPAD.md", PAD.replace("\n", request.param))

    def read():
        text = path.read_bytes().decode()
        assert text.replace("\r\n", "\n").replace("\n", request.param) == text
        return text.replace("\r\n", "\n")

    return read


def item(memory, text):
    return next(item for item in memory.scratchpad.items() if item.text == text)


def test_items_are_read_with_any_bullet_and_depth_but_not_from_prose_or_code(memory, pad):
    assert [(i.text, i.done, i.depth) for i in memory.scratchpad.items()] == [
        ("ship", False, 0),
        ("write tests", True, 1),
        ("tag it", False, 1),
        ("배포 확인", True, 0),
        ("rest", False, 0),
        ("Ship again", False, 0),
    ]


def test_done_flips_the_first_open_item_that_holds_the_text_and_only_its_box(memory, pad):
    assert [memory.scratchpad.set_done("SHIP", True).text for _ in "12"] == ["ship", "Ship again"]
    assert pad() == PAD.replace("[ ] ship", "[x] ship").replace("[ ] Ship", "[x] Ship")
    with pytest.raises(NotFoundError, match="No open item"):
        memory.scratchpad.set_done("ship", True)
    with pytest.raises(RefusedError):
        memory.scratchpad.set_done(" ", False)


def test_clearing_takes_the_finished_lines_alone_and_undoes(memory, agent, pad):
    assert texts(memory.scratchpad.clear_done()) == ["write tests", "배포 확인"]
    assert pad() == PAD.replace("  - [X] write tests\n", "").replace("* [x] 배포 확인\n", "")
    agent.scratchpad.add("later")
    memory.history.undo()
    assert pad().startswith(PAD + "\n<!-- ")


def test_added_text_stays_one_item(memory, pad):
    added = memory.scratchpad.add(f"a\n- [x] b\u2028{stamp()}")
    assert (added.text, added.session) == (f"a - [x] b {stamp()}", "human")
    assert pad().startswith(PAD + "\n")
    assert len(memory.scratchpad.items()) == 7


def test_an_edit_and_a_delete_touch_only_the_item_and_its_stamp(memory, pad):
    stale = item(memory, "rest")
    memory.scratchpad.edit(stale, "sleep")
    memory.scratchpad.delete(item(memory, "ship"))
    assert pad() == PAD.replace("rest", "sleep").replace(f"{stamp()}\n- [ ] ship\n", "")
    with pytest.raises(ConflictError):
        memory.scratchpad.delete(stale)


def test_an_item_moves_with_its_stamp_and_all_that_is_under_it(memory, pad):
    memory.scratchpad.move(item(memory, "ship"), up=False)
    other = "* [x] 배포 확인\n"
    assert pad() == PAD.replace(other, "").replace("## Now\n", "## Now\n" + other)


def test_an_item_crosses_a_heading_and_comes_back(memory, pad):
    memory.scratchpad.move(item(memory, "rest"), up=True)
    assert pad() == PAD.replace("1. [ ] rest\n", "").replace("확인\n", "확인\n1. [ ] rest\n")
    memory.scratchpad.move(item(memory, "rest"), up=False)
    assert pad() == PAD


def test_a_nested_item_stays_under_its_parent_and_the_last_one_stays_last(memory, pad):
    memory.scratchpad.move(item(memory, "tag it"), up=False)
    memory.scratchpad.move(item(memory, "Ship again"), up=False)
    assert (pad(), memory.history.changes()) == (PAD, [])


def test_a_missing_scratchpad_begins_with_its_title(memory, root):
    (root / "SCRATCHPAD.md").unlink()
    memory.scratchpad.add("first")
    title, blank, _, task, end = (root / "SCRATCHPAD.md").read_text().split("\n")
    assert (title, blank, task, end) == ("# Scratchpad", "", "- [ ] first", "")


def test_a_no_break_or_full_width_space_still_makes_an_item(memory, root):
    write(root / "SCRATCHPAD.md", "-\xa0[ ]\xa0pasted\n- [x]\u3000確認する\n")
    assert texts(memory.scratchpad.items()) == ["pasted", "確認する"]


@pytest.mark.parametrize("space", ["\u00a0", "\u3000"])
def test_a_box_with_a_wide_or_no_break_space_in_it_is_ticked(memory, root, space):
    path = write(root / "SCRATCHPAD.md", "- [ ] タスク".replace(" ", space))
    memory.scratchpad.set_done("タスク", True)
    assert path.read_bytes() == "- [x] タスク".replace(" ", space).encode()


def test_an_exact_match_wins_over_an_earlier_longer_item(memory):
    for text in ("Fix login tests", "Fix login"):
        memory.scratchpad.add(text)
    assert memory.scratchpad.set_done("fix LOGIN", True).text == "Fix login"
    assert memory.scratchpad.set_done("fix LOGIN", True).text == "Fix login tests"
