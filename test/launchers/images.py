"""Images that are plain folders, made of this machine's own programs and libraries."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from support import ROOT
from workplace import clone

ENGINES = Path(os.environ.get("ANNB_ENGINES", ROOT / "build/engines")).resolve()
# What Apptainer, our plugins and the scripts that start servers call.
TOOLS = "basename cat chmod cut dirname grep ln ls mkdir readlink rm sed setpriv test uname"


def add_file(image, path):
    target = image / Path(path).relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, target)


def add_libraries(image, *programs):
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    for library in set(re.findall(r"\s(/(?:usr/)?lib\S+) \(0x", listing)):
        add_file(image, library)


def make_image(image, *users):
    """It has a shell, some tools, and the system's libraries that the files in `users` need."""
    for name in "dev", "etc", "home", "proc", "sys", "tmp", "var/tmp":
        (image / name).mkdir(parents=True)
    for name in "passwd", "group":
        (image / "etc" / name).touch()
    tools = ["/bin/sh", *(shutil.which(name, path="/usr/bin:/bin") for name in TOOLS.split())]
    for tool in tools:
        add_file(image, tool)
    add_libraries(image, *tools, *users)
    return image


def bind_built_in_path(place, engine):
    """conda's PostgreSQL knows its own path, which a container hides if it is in /tmp or /home."""
    clone(ENGINES / engine, place.folder / engine)
    return f"--container-option=--bind={place.folder / engine}:{ENGINES / engine}:ro"


def make_server_image(image, worker, engine, prefix):
    """The server of `make engines`, under `prefix`."""
    installed = ENGINES / engine
    make_image(image, worker, *installed.glob("bin/*"))
    clone(installed, image / prefix)
    return image
