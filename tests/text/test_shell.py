"""Reading the commands in a shell line."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glmem.text.shell import ShellCommand, simple_commands


def runs(line):
    return [" ".join((c.program, *c.words[1:])) for c in simple_commands(line)]


@pytest.mark.parametrize(
    "line",
    [
        "npm publish",
        "npm test && npm publish || echo failed",
        "cd a;npm publish 2>&1|tail -5",
        "yes | CI=1 TAG='a b' npm publish > out.log &",
        "(cd a && npm publish)",
        "{ npm publish; }",
        "if true; then npm publish; fi",
        "for p in a b\ndo\n  npm \\\n    publish\ndone",
        'echo "got $(npm publish)"',
        "x=`npm publish`",
        "diff <(npm publish) b",
        "bash -lc 'cd a && npm publish'",
        "sudo -u ci env -u X A=1 time timeout -s KILL 60 /usr/bin/npm publish",
        "python -m uv run --with x npm publish",
        "bash <<'EOF'\nnpm publish\nEOF",
        "cat <<EOF > a\nit's\nEOF\nnpm publish # now",
        '& "C:\\Program Files\\nodejs\\npm.cmd" publish',
        "$env:CI = '1'; $out = npm publish",
        "npm test; if ($?) {npm publish}",
        "npm `\r\n publish",
        'powershell.exe -NoProfile -Command "npm publish"',
        "cmd /c npm publish",
        "bash -ceu -- 'npm publish' name",
        "su -c 'npm publish' ci",
        "sudo bash <<< 'npm publish'",
        "echo 'npm publish' | sh",
        "cat <<EOF | sudo bash\nnpm publish\nEOF",
        'cat <<EOF > a.md\nSay "no" to `npm publish`.\nEOF',
        "cat <<\\EOF\n$(\nEOF\necho $'it\\'s' && npx npm@10 publish",
        "find . -name package.json -execdir npm publish",
        "pnpm --filter web exec dotenv -e .env -- npm publish",
        "ssh -p 22 build 'cd a && docker compose -f a.yml exec -T web npm publish'",
        "python3.12 -u -m uv --quiet tool run npm publish",
        'cd "C:\\작업\\"; cd D:\\作業\\; npm.ps1 publish',
        "@'\nit's\n'@ | Out-File a; <# it's #> npm publish",
    ],
)
def test_a_command_is_found_wherever_it_would_run(line):
    assert "npm publish" in runs(line)


@pytest.mark.parametrize(
    "line",
    [
        "echo npm publish",
        "echo 'a; npm publish' \"b && npm publish\" c\\; npm publish",
        "ls # ; npm publish",
        "cat > a.sh <<-EOF\nnpm publish\n\tEOF",
        "git commit -m \"$(cat <<'EOF'\nDon't (ever)\nnpm publish\nEOF\n)\"",
        "command -v npm publish",
        "cat <<'EOF'\n`npm publish` $(npm publish)\nEOF",
        "bash notes.sh <<EOF\nnpm publish\nEOF",
        "bash -c 'echo $1' _ 'a; npm publish'",
        "steps=(npm publish)",
        '@"\nSay "no\nnpm publish\n"@ | Out-File a',
        '<#\nnpm publish\n#> Write-Host "not ``npm publish``"',
    ],
)
def test_words_that_are_only_text_are_no_command(line):
    assert not any(command.startswith("npm") for command in runs(line))


def test_arguments_lose_their_quotes_and_redirections_are_kept_apart():
    assert simple_commands(r"sed 's/a b/c/' my\ file src\a.py {} <in >>'o ut' 2>&1") == [
        ShellCommand(("sed", "s/a b/c/", "my file", r"src\a.py", "{}"), ("in",), ("o ut",))
    ]


def test_nesting_without_end_is_cut_short():
    assert "sudo" not in runs("$(" * 5000 + "sudo")
    assert len(runs("sudo " * 5000)) < 30


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text(" \t\r\n\x0b\"'$`\\;&|<>(){}#=-2a@:", max_size=14))
def test_any_line_is_read_to_its_end(line):
    assert all(any(command) for command in simple_commands(line))
