"""An ordinary user, who has nothing of the tester's environment."""

import os
import pwd
import subprocess
import tempfile
from pathlib import Path

NOBODY = pwd.getpwnam("nobody")
IS_ROOT = os.getuid() == 0
IDENTITY = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if IS_ROOT else {}


def hand_over(folder):
    if IS_ROOT:
        subprocess.run(["chown", "-R", f"{NOBODY.pw_uid}:{NOBODY.pw_gid}", folder], check=True)
    return folder


def files_in(folder):
    return {
        str(path.relative_to(folder))
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


class User:
    """Starts in an empty folder, with an empty home."""

    def __init__(self, top):
        self.home = hand_over(Path(tempfile.mkdtemp(dir=top)))
        self.folder = hand_over(Path(tempfile.mkdtemp(dir=top)))
        self.env = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.home),
            "LC_ALL": "C.UTF-8",
            "ANNB_DATASET_URL": (top / "no-mirror").as_uri(),
        }

    def adopt(self, prefix):
        """Does what docs/install.md says to do for a prefix of one's own."""
        self.env["PATH"] = f"{prefix}/bin:{self.env['PATH']}"
        self.env["PKG_CONFIG_PATH"] = f"{prefix}/lib/pkgconfig"

    def run(self, *command, status=0, cwd=None, **variables):
        done = subprocess.run(
            [str(word) for word in command],
            cwd=cwd or self.folder,
            env=self.env | variables,
            capture_output=True,
            text=True,
            timeout=1200,
            **IDENTITY,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def output(self, *command, **options):
        return self.run(*command, **options).stdout
