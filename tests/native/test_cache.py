"""The cache of compiled code: its faults with a tiny kernel, and a warmed image with the loop."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numba
import pytest
from helpers import LARM, run_python

import larm
from larm.native import cache, compiler
from larm.native.compiler import kernel

NOBODY = 65534


def double(number):
    return 2 * number


def compiles():
    """Whether a fresh kernel, as in a new process, has to be compiled."""
    fresh = kernel(double)
    assert fresh(21) == 42
    return not fresh.stats.cache_hits


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "first"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "second"))
    numba.config.reload_config()
    cache._say_once.cache_clear()
    yield tmp_path / "first", tmp_path / "second"
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
    ],
    ids=["empty", "truncated", "zeros", "one bit"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(folders, damage):
    assert [compiles(), compiles()] == [True, False]
    [path] = folders[0].rglob("*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_each_signature_has_its_own_code(folders):
    for _ in range(2):
        fresh = kernel(double)
        assert [fresh(1.25), fresh(2)] == [2.5, 4]
    assert len(fresh.stats.cache_hits) == 2


def test_a_folder_that_cannot_be_written_gives_way_to_the_users_own(folders):
    folders[0].touch()  # Unlike permissions, a file in the way stops root too.
    assert [compiles(), compiles()] == [True, False]
    assert len([*folders[1].rglob("*.nbc")]) == 1


def test_a_failed_write_is_told_once_and_leaves_nothing(folders, tmp_path, caplog):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        outcomes = [compiles(), compiles()]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert outcomes == [True, True]
    assert caplog.text.count("larm is compiling") == caplog.text.count("NUMBA_CACHE_DIR") == 1
    assert not any(map(Path.is_file, tmp_path.rglob("*")))


def test_processes_can_start_cold_at_once(folders, tmp_path):
    (tmp_path / "tiny.py").write_text(
        "from larm.native.compiler import kernel\n@kernel\ndef double(number): return 2 * number\n"
    )

    def start(calls):
        code = f"from tiny import double; print(flush=True); input(); print({calls})"
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, text=True, **pipes)

    cold = [start("double(1.25), double(2)"), start("double(2)")]
    for process in cold:
        process.stdout.readline()
    for process in cold:
        print(file=process.stdin, flush=True)
    assert [process.communicate()[0] for process in cold] == ["2.5 4\n", "4\n"]
    assert start("double(1.25), double(2)").communicate("\n") == ("\n2.5 4\n", "")


@pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("setpriv"),
    reason="acting as a second user takes root and setpriv",
)
def test_warmed_by_root_it_starts_warm_for_a_user_who_cannot_write(cli, model):
    # The user may read anywhere, since Python itself may be in root's home, and write nowhere.
    as_nobody = [
        *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
        *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
    ]
    if subprocess.run([*as_nobody, sys.executable, "-V"], capture_output=True).returncode:
        pytest.skip("this container does not let a second user run Python")
    with tempfile.NamedTemporaryFile() as file:
        model.save(file.name)
        Path(file.name).chmod(0o644)
        assert cli("predict", file.name, stdin="goal\n").returncode == 0
        done = subprocess.run(
            [*as_nobody, *LARM, "predict", file.name], input=b"goal\n", capture_output=True
        )
    assert b"compiling" not in done.stderr
    assert json.loads(done.stdout)["label"] == "sports"


def test_the_key_covers_the_sources_of_a_zipped_package(tmp_path):
    def checksum(extra):
        with zipfile.ZipFile(path := tmp_path / f"{len(extra)}.zip", "w") as zipped:
            for file in Path(larm.__file__).parent.rglob("*"):
                if file.suffix in (".py", ".npz"):
                    name = file.relative_to(Path(larm.__file__).parents[1]).as_posix()
                    zipped.writestr(name, file.read_bytes() + extra * (file.name == "loop.py"))
        code = (
            "import sys; sys.path.insert(0, sys.argv[1]); from larm.native import compiler;"
            "from larm.text.characters import characters; characters();"
            "assert '.zip' in compiler.__file__; print(compiler._sources_checksum())"
        )
        return int(run_python(code, path))

    assert checksum(b"") == compiler._sources_checksum() != checksum(b"# another version")
