"""What `make install`, `uninstall` and `dist` leave on the disk."""

import shlex

from user import files_in


def test_destdir_is_in_no_file_and_the_tree_can_move(user, made, make):
    stage, prefix = user.home / 'a "stage"', "/opt/an nb"
    make("install", f"DESTDIR={stage}", f"PREFIX={prefix}")
    moved = (stage / prefix[1:]).rename(user.home / "moved")
    assert not files_in(stage)
    for name in files_in(moved):
        path = (moved / name).resolve(strict=True)
        assert path.is_relative_to(moved)
        assert path.is_dir() or str(stage).encode() not in path.read_bytes()
    user.adopt(moved)
    flags = shlex.split(user.output("pkg-config", "--cflags", "annb"))
    assert flags == [f"-I{prefix}/include/annb"]
    version = user.output("pkg-config", "--modversion", "annb")
    assert user.output("annb-host", "--version") == f"annb {version}"


def test_every_plugin_config_and_header_is_installed(made):
    for ours, installed in [
        ("configs", "share/annb/configs"),
        ("containers", "share/annb/containers"),
        ("plugin-api/ann", "include/annb/ann"),
    ]:
        assert files_in(made.prefix / installed) == files_in(made.source / ours)
    built = {path.name for path in made.source.glob("plugins/*.so")}
    assert files_in(made.prefix / "lib/annb/plugins") == built > {"libhnsw.so", "libhnswlib.so"}


def test_a_strict_umask_hides_nothing_from_other_users(user, made):
    script = 'umask 077 && make install DESTDIR="$0"'
    user.run("sh", "-c", script, user.home, cwd=made.source)
    modes = {path.stat().st_mode & 0o777 for path in (user.home / "usr/local").rglob("*")}
    assert modes == {0o644, 0o755}


def test_uninstall_removes_its_own_files_and_no_others(user, make):
    where = f"DESTDIR={user.home}/a stage", "PREFIX=/an nb"
    prefix = user.home / "a stage/an nb"
    make("install", *where)
    others = {"bin/other", "lib/annb/plugins/libvendor.so"}
    user.run("touch", *others, cwd=prefix)
    make("uninstall", *where)
    assert files_in(prefix) == others
    assert list(prefix.rglob("annb")) == [prefix / "lib/annb"]
    assert "nothing" in make("uninstall", *where).stderr


def test_installing_again_removes_what_is_no_longer_shipped(user, made, make):
    retired = made.source / "configs/retired.yml"
    retired.touch()
    make("install", f"PREFIX={user.home}")
    retired.unlink()
    before = files_in(user.home)
    make("install", f"PREFIX={user.home}")
    assert before - files_in(user.home) == {"share/annb/configs/retired.yml"}


def test_a_relative_prefix_is_refused(made, make):
    assert "absolute" in make("install", "PREFIX=here", status=2).stderr
    assert not (made.source / "here").exists()


def test_the_archive_is_the_commit(made):
    assert made.unpacked == made.tracked
    assert not made.untracked
