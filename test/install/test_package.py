"""The Debian package: what it needs, and that it has no code for one CPU alone."""

import re

import pytest
from user import files_in

# GCC writes into the debugging data what -march=native has meant.
ANY_CPU = {b"x86-64", b"armv8-a", b"armv8.2-a+dotprod"}


def targets(binary):
    return set(re.findall(rb"GNU C[^\0]* -march=([\w.+-]+)", binary.read_bytes()))


def build_id(user, binary):
    return re.search(r"Build ID: (\w+)", user.output("readelf", "--notes", binary))[1]


def test_no_code_is_for_the_build_machine_alone(user, made):
    user.run("dpkg-deb", "--extract", made.package, ".")
    files = [path for path in user.folder.rglob("*") if path.is_file() and not path.is_symlink()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert {"annb-host", "annb-worker", "libhnsw.so"} < {path.name for path in binaries}
    for stripped in binaries:
        original = made.source / stripped.relative_to(user.folder / "usr/lib/annb")
        assert build_id(user, stripped) == build_id(user, original)
        assert targets(original) <= ANY_CPU, original
    assert not targets(made.source / "plugins/libhnswlib.so") <= ANY_CPU


def test_a_staged_install_leaves_out_a_native_plugin(user, make):
    assert "left out plugin hnswlib" in make("install", f"DESTDIR={user.home}").stdout
    plugins = files_in(user.home / "usr/local/lib/annb/plugins")
    assert "libhnsw.so" in plugins and "libhnswlib.so" not in plugins


@pytest.fixture
def one_native_object(made, make):
    """As an earlier build with other flags leaves it."""
    compiled = made.source / "build/release/plugins/noop/noop.o"
    portable = compiled.read_bytes()
    make("--assume-new=plugins/noop/noop.c", "CFLAGS=-march=native")
    yield
    compiled.write_bytes(portable)
    make()


def test_native_code_from_an_earlier_build_is_refused(user, make, one_native_object):
    for words in ["deb"], ["install", f"DESTDIR={user.home}"]:
        assert "libnoop.so has code for this machine's CPU" in make(*words, status=2).stderr
    assert not files_in(user.home)


def test_the_libraries_of_engines_are_only_suggested(user, made):
    def names(field):
        listed = user.output("dpkg-deb", "--field", made.package, field)
        return {re.match("[a-z]+", entry.strip())[0] for entry in listed.split(",")}

    optional = {"libpq", "libmariadb", "libhiredis", "libflann"}
    assert {"libc", "libglib", "libhdf", "libyaml", "libhwloc"} <= names("Depends")
    assert not optional & (names("Depends") | names("Recommends"))
    assert optional <= names("Suggests")


def test_dpkg_alone_removes_it(made, make, dpkg):
    root = dpkg("--install", made.package)
    installed = files_in(root / "usr")
    assert {"share/man/man1/annb-host.1.gz", "share/doc/annb/copyright"} < installed
    make("uninstall", f"DESTDIR={root}", "PREFIX=/usr")
    assert files_in(root / "usr") == installed
    dpkg("--purge", "annb")
    assert not files_in(root / "usr")
