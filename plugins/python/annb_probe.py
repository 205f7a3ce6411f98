"""Prints where this interpreter and its shared library lie, or why it cannot be embedded."""

import os
import sys
import sysconfig


def report() -> str:
    if sys.hexversion < 0x03090000:
        return "annb-problem it is older than Python 3.9"
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "annb-problem free-threaded builds have another ABI"
    name = "libpython" + str(sysconfig.get_config_var("LDVERSION")) + ".so"
    own_folder = os.path.join(sys.base_prefix, sys.platlibdir)
    # Conda's configuration names a static library, and that of a moved prefix names its old place.
    for folder in (own_folder, sysconfig.get_config_var("LIBDIR")):
        for below in ("", sysconfig.get_config_var("MULTIARCH") or ""):
            for suffix in (".1.0", ""):
                path = os.path.join(folder, below, name + suffix)
                if os.path.exists(path):
                    return "annb-library " + path + "\nannb-executable " + sys.executable
    return "annb-problem it has no " + name + " (on Debian, install python3-dev)"


sys.stdout.buffer.write(os.fsencode(report() + "\n"))
