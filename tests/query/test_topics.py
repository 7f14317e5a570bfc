from glmem.query.topics import related
from glmem.tui.contents import File
from tests.support.stores import document, stamped, texts


def test_related_entries_share_whole_words_and_a_copy_is_not_among_them():
    said = ["Tax is rounded once.", "Tax is rounded once.", "Round the tax half to even."]
    file = File(document(stamped(*said, "Background syntax checks are slow.")))
    assert texts(related(file.entries[0], [file], 3)) == said[2:]
