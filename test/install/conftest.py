"""Clones the last commit, builds it once, installs and packages it, and removes the clone."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import ROOT
from user import User, files_in, hand_over

# The default flags take longer, and change nothing that is tested here.
QUICKLY = "OPTIMIZE=-O0 -g1"


@pytest.fixture(scope="session")
def top():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="annb-install-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def clone(top):
    folder = top / "builder" / "a clone"
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), folder], check=True)
    hand_over(folder.parent)
    return folder


@pytest.fixture(scope="session")
def made(top, clone):
    """`source` is the unpacked archive, with the clone's objects so that it compiles nothing."""
    builder = User(top)
    prefix = builder.home / "it's my prefix"
    builder.run("make", QUICKLY, "install", f"PREFIX={prefix}", cwd=clone)
    builder.run("make", QUICKLY, "dist", "deb", cwd=clone)
    tracked = set(builder.output("git", "ls-files", "-z", cwd=clone).split("\0")[:-1])
    untracked = builder.output("git", "status", "--porcelain", cwd=clone)
    [archive] = clone.glob("build/*.tar.gz")
    builder.run("tar", "-xzf", archive)
    [source] = builder.folder.iterdir()
    unpacked = files_in(source)
    # They have the commit's date, which another machine's clock gave it.
    builder.run("touch", "--date=2000-01-01", "--", *unpacked, cwd=source)
    (clone / "build").rename(source / "build")
    shutil.rmtree(clone)
    builder.run("make", QUICKLY, cwd=source)
    [package] = source.glob("build/*.deb")
    return SimpleNamespace(
        prefix=prefix,
        package=package,
        source=source,
        tracked=tracked,
        untracked=untracked,
        unpacked=unpacked,
    )


@pytest.fixture
def user(top):
    return User(top)


@pytest.fixture
def make(user, made):
    return lambda *words, **options: user.run("make", *words, cwd=made.source, **options)


@pytest.fixture
def dpkg(user):
    """dpkg on a root in the user's home, in which it believes this machine's packages to be."""
    root = user.home / "root"
    user.run("mkdir", "-p", root / "var/lib/dpkg")
    user.run("cp", "/var/lib/dpkg/status", root / "var/lib/dpkg")
    options = [f"--root={root}", "--force-not-root", "--force-bad-path", "--path-include=*"]

    def run(*words):
        user.run("dpkg", *options, "--log=/dev/null", *words)
        return root

    return run
