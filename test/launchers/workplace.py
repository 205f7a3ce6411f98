"""A folder in which an ordinary user runs annb-host, since Apptainer and Slurm's jobs want one."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import BINARIES, ROOT, Host, fixture_plugin

TOOLS = Path(os.environ.get("ANNB_LAUNCHERS", ROOT / "build/launchers"))
IS_ROOT = os.geteuid() == 0
NOBODY = 65534
AS_USER = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] * IS_ROOT
# Each character here means something to a shell, to a mount option or to sbatch.
ODD_NAME = 'it\'s a "long", $(odd): `100%j` name '


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def clone(source, target):
    shutil.copytree(source, target, symlinks=True, copy_function=link_or_copy, dirs_exist_ok=True)


def own_folder(path):
    path.mkdir()
    if IS_ROOT:
        os.chown(path, NOBODY, NOBODY)
    return path


class Workplace:
    """It has copies of all programs, since the checkout may lie where only root can go."""

    def __init__(self, folder):
        assert (TOOLS / "stamp").exists(), "run `make launchers` first"
        self.folder = folder
        self.binaries = folder / f"annb {ODD_NAME}"
        (self.binaries / "plugins").mkdir(parents=True)
        for name in "annb-host", "annb-worker":
            shutil.copy(BINARIES / name, self.binaries)
        for plugin in [*BINARIES.glob("plugins/*.so"), fixture_plugin("scripted")]:
            shutil.copy(plugin, self.binaries / "plugins")
        for name in "configs", "containers":
            clone(ROOT / name, self.binaries / name)
        clone(TOOLS, folder / "tools")
        self.debian = folder / "tools/debian/usr"
        (self.slurm_libraries,) = self.debian.glob("lib/*/slurm-wlm")
        self.env = {
            "PATH": f"{folder}/tools/apptainer/bin:{self.debian}/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "LD_LIBRARY_PATH": f"{self.slurm_libraries}:{self.slurm_libraries.parent}",
        }


@contextmanager
def workplace():
    with tempfile.TemporaryDirectory(prefix="annb-test-", dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Workplace(Path(name))


class UserHost(Host):
    """`entry` is the command that leads to where it runs."""

    def __init__(self, place, entry=AS_USER, env=None):
        parent = Path(tempfile.mkdtemp(dir=place.folder))
        parent.chmod(0o755)
        folder = own_folder(parent / (ODD_NAME * 3))
        own_folder(folder / "tmp")
        super().__init__(folder)
        self.place = place
        self.entry = entry
        self.env |= {**place.env, "HOME": str(folder), **(env or {})}

    def start(self, *arguments, env=None, **options):
        return subprocess.Popen(
            [*self.entry, self.place.binaries / "annb-host", *map(str, arguments)],
            cwd=self.folder,
            env={**self.env, **(env or {})},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
        )

    def manifest_of(self, record):
        return json.loads((self.results / f"manifests/{record['manifest']}.json").read_text())

    def tool(self, *words):
        """The output of another program, run as the host is."""
        command = [*self.entry, *map(str, words)]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout
