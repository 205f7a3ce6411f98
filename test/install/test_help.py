"""The man page and the completion know what the program knows."""

import re

import pytest

# Calls the function as bash would: the last word is the one at the cursor.
COMPLETE = """source "$0"
COMP_WORDS=(annb-host "$@") COMP_CWORD=$# current=${*: -1}
$(complete -p annb-host | awk '{ print $(NF - 1) }') annb-host "${current#=}"
printf '%s\\n' "${COMPREPLY[@]}"
"""
COMMANDS = ["run", "dataset list", "dataset import", "plugin new", "plugin check", "plot", "export"]


@pytest.fixture
def complete(user, made):
    user.adopt(made.prefix)
    script = made.prefix / "share/bash-completion/completions/annb-host"

    def candidates(line):
        done = user.run("bash", "-c", COMPLETE, script, *line.split(" "))
        assert not done.stderr
        return set(done.stdout.split())

    return candidates


@pytest.mark.parametrize("command", COMMANDS)
def test_both_have_every_option(user, made, complete, command):
    help_text = user.output("annb-host", *command.split(), "--help")
    options = set(re.findall(r"(--[\w-]+)(?:=\S+)?   ", help_text))
    assert len(options) > 1
    assert complete(f"{command} --") == options
    page = made.prefix / "share/man/man1/annb-host.1"
    done = user.run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", page)
    assert not done.stderr
    section = re.search(rf"^   annb-host {command}\n(.*?)^ {{0,3}}\S", done.stdout, re.S | re.M)[1]
    assert set(re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", section, re.M)) >= options - {"--help"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rep", {"report"}),
        ("dataset i", {"info", "import"}),
        ("run rep", set()),
        ("--force --dry", {"--dry-run"}),
        ("--plugin hns", {"hnsw", "hnswlib"}),
        ("plugin check exa", {"exact"}),
        ("dataset fetch fashion-mnist-784-e", {"fashion-mnist-784-euclidean"}),
        ("--algorithm kdt", {"kdtree"}),
        ("--format ", {"table", "json", "csv"}),
        ("--format =", {"table", "json", "csv"}),
        ("--format = j", {"json"}),
        ("dataset import x --header ", {"yes", "no"}),
        ("--results ", set()),
    ],
)
def test_completes(complete, line, expected):
    assert complete(line) == expected
