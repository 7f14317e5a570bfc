import json


def test_search_prints_ranked_entries_with_scores(memory, glmem):
    best = memory.add("Invoices round tax per line.", type="bug")
    memory.add("Tax forms are due in May.", "global")
    hits = json.loads(glmem("search", "rounding", "tax", "--json").stdout)
    assert hits[0] == best.to_json() | {"score": hits[0]["score"]}
    assert hits[0]["score"] > hits[1]["score"]
    for narrowing in (("--limit", 1), ("--type", "bugs"), ("--scope", "local")):
        assert glmem("search", "rounding tax", *narrowing).stdout.count("MEMORY.md") == 1


def test_secrets_are_masked_for_people(memory, glmem):
    token = "ghp_" + "a1B2c3" * 6
    memory.add(f"The deploy token is {token}")
    shown = glmem("search", "deploy").stdout
    assert "The deploy token is" in shown
    assert token not in shown


def test_outside_a_project_global_memory_is_searched(glmem):
    assert "No match" in glmem("search", "anything").stdout
    assert "glmem init" in glmem("search", "anything", "--scope", "local", status=1).stderr
