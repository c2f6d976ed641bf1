"""Against a real S3 server on loopback, with dummy credentials."""

import json
import logging
import os
import shutil
import subprocess
import threading

import fsspec
import pytest
from helpers import LARM, assert_refused
from moto.server import DomainDispatcherApplication, create_backend_app
from s3fs import S3FileSystem
from serving import wait_until
from shards import NAMES, files
from werkzeug.serving import make_server

from larm import files as opener
from larm.tables.folder import JOURNAL

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


class Store:
    """`fails` is asked about each request's method and path."""

    def __init__(self):
        self.app, self.lock = DomainDispatcherApplication(create_backend_app), threading.Lock()
        self.fails = lambda method, path: False

    def __call__(self, environ, respond):
        if self.fails(environ["REQUEST_METHOD"], environ["PATH_INFO"]):
            environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
            respond("500 Internal Server Error", [("Content-Length", "0")])
            return []
        with self.lock:
            return self.app(environ, respond)

    def files(self, folder):
        found = (path for path in self.system.find(folder) if JOURNAL not in path)
        return {path.split("/", 2)[2]: self.system.cat_file(path) for path in found}


@pytest.fixture(scope="module")
def server():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    listener = make_server("127.0.0.1", 0, store := Store(), threaded=True)
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [*os.environ]:
            if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        settings = {"ENDPOINT_URL": f"http://127.0.0.1:{listener.port}", "MAX_ATTEMPTS": "3"}
        settings |= {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
        settings |= {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}
        settings |= {"CONFIG_FILE": os.devnull, "SHARED_CREDENTIALS_FILE": os.devnull}
        for name, value in settings.items():
            patch.setenv(f"AWS_{name}", value)
        S3FileSystem.clear_instance_cache()
        store.system = S3FileSystem(use_listings_cache=False)
        store.system.mkdir("corpus")
        yield store
    S3FileSystem.clear_instance_cache()
    listener.shutdown()
    listener.server_close()


@pytest.fixture
def store(server, original):
    server.fails = lambda method, path: False
    for path in server.system.find("corpus"):
        server.system.rm_file(path)
    for name in NAMES:
        server.system.pipe_file(f"corpus/raw/{name}", (original / name).read_bytes())
    return server


def test_parts_and_a_top_share_give_what_they_give_on_disk(run, store, news, raw, out):
    store.system.pipe_file("corpus/news.larm", (news / "news.larm").read_bytes())
    expected = run(raw, "--top", 0.2).summary
    there = {"model": "s3://corpus/news.larm", "to": "s3://corpus/out"}
    for part, code in ("1/2", 3), ("2/2", 0), ("1/2", 0):
        run("s3://corpus/raw", "--top", 0.2, "--part", part, code=code, **there)
    assert store.files("corpus/out") == files(out)
    assert run("s3://corpus/raw/**", "--top", 0.2, **there).summary == expected | {"resumed": 6}
    assert_refused(run("s3://corpus/raw", "--top", 0.3, code=2, **there), "another --top")
    store.system.rm_file(f"corpus/raw/{NAMES[0]}")
    run("s3://corpus/raw", "--top", 0.2, **there)
    assert list(store.files("corpus/out")) == NAMES[1:]


def test_killed_in_mid_run_it_leaves_whole_shards_and_resumes(run, store, news, raw, out):
    def stalls(method, path):
        if method == "POST" and "/out/" in path and JOURNAL not in path:
            uploads.append(path)  # A shard's upload has one such request at either end.
        return len(uploads) == 6 and killed.wait()

    run(raw)
    uploads, killed, store.fails = [], threading.Event(), stalls
    arguments = news / "news.larm", "s3://corpus/raw", "-o", "s3://corpus/out", "--keep", "sports"
    with subprocess.Popen([*LARM, "filter", *arguments, "--threads", "1"]) as process:
        wait_until(lambda: len(uploads) == 6 or process.poll() is not None)
        process.kill()
    store.fails = lambda method, path: False
    killed.set()
    assert len(store.files("corpus/out").items() & files(out).items()) == 2
    assert len(store.files("corpus/out")) == 2
    assert run("s3://corpus/raw", to="s3://corpus/out").summary["resumed"] == 2
    assert store.files("corpus/out") == files(out)


def test_a_short_outage_is_waited_out(run, store, raw, out):
    run(raw)
    outages = {("GET", f"/corpus/raw/{NAMES[1]}"), ("PUT", f"/corpus/out/{NAMES[2]}")}
    store.fails = lambda *request: request in outages and not outages.remove(request)
    run("s3://corpus/raw", to="s3://corpus/out")
    assert (outages, store.files("corpus/out")) == (set(), files(out))


@pytest.mark.parametrize(
    "failing",
    [("GET", "/corpus"), ("GET", f"/corpus/raw/{NAMES[1]}"), ("PUT", "/corpus/out/a.jsonl")],
)
def test_a_long_outage_is_an_error_and_the_run_resumes(run, store, raw, out, failing, monkeypatch):
    monkeypatch.setattr("botocore.retryhandler.random.random", lambda: 0.01)
    run(raw)
    store.fails = lambda *request: request == failing
    assert_refused(run("s3://corpus/raw", to="s3://corpus/out", code=2), "error: s3://corpus/")
    store.fails = lambda *request: False
    assert store.files("corpus/out").items() < files(out).items()
    run("s3://corpus/raw", to="s3://corpus/out")
    assert store.files("corpus/out") == files(out)


def test_an_upload_in_parts_appears_whole_or_not_at_all(store, monkeypatch):
    def upload(is_broken):
        with opener.atomic_write("s3://corpus/large") as file:
            file.writelines([bytes(1 << 20)] * 11)
            assert opener.entry("s3://corpus/large") is None
            assert len(store.system.list_multipart_uploads("corpus")) == waiting + 1
            if is_broken:
                raise KeyboardInterrupt

    monkeypatch.setattr(opener, "REQUEST_BYTES", 5 << 20)
    waiting = len(store.system.list_multipart_uploads("corpus"))
    with pytest.raises(KeyboardInterrupt):
        upload(is_broken=True)
    upload(is_broken=False)
    assert opener.entry("s3://corpus/large").size == 11 << 20
    assert [opener.create_once("s3://corpus/claim", b"x") for _ in range(2)] == [True, False]


def test_other_commands_read_and_write_urls(cli, store, news):
    store.system.pipe_file("corpus/a.csv", b"text,label\n" + b"a goal,x\nshares fell,y\n" * 20)
    assert cli("train", "s3://corpus/a.csv", "-o", "s3://corpus/m.larm").returncode == 0
    cli("predict", "s3://corpus/m.larm", "s3://corpus/a.csv", "-o", "s3://corpus/b.parquet")
    done = cli("test", "s3://corpus/m.larm", "s3://corpus/b.parquet", "--json")
    assert json.loads(done.stdout)["accuracy"] == 1
    assert (
        len(cli("predict", news / "news.larm", "s3://corpus/raw/deep/*").stdout.split("\n")) == 101
    )


def test_a_url_is_never_a_local_folder(run, raw, out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(raw)
    run(raw, to="memory://bucket/out")
    memory = fsspec.filesystem("memory")
    assert memory.cat_file("/bucket/out/a.jsonl") == files(out)["a.jsonl"]
    memory.rm("/bucket", recursive=True)
    fsspec.register_implementation("absent", "no_driver.System", True, "Install no-driver")
    assert_refused(run(raw, to="absent://bucket/out", code=2), "Install no-driver")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "raw"]


@pytest.mark.parametrize("data", ["s3://corpus/raw/*.jsonl", "s3a://corpus/raw/a.jsonl"])
def test_an_input_in_a_store_is_never_replaced(cli, store, news, data):
    done = cli("predict", news / "news.larm", data, "-o", "s3://corpus/raw/a.jsonl")
    assert_refused(done, "is also an input")


def test_keys_with_a_doubled_slash_are_not_left_out(run, store):
    store.system.pipe_file("corpus/slashes/a.jsonl", line := b'{"text": "a goal"}\n')
    store.system.pipe_file("corpus/slashes//b.jsonl", line)
    assert_refused(run("s3://corpus/slashes", code=2), "s3://corpus/slashes// cannot be listed")


def test_a_recipe_in_a_store_finds_its_model_in_another_folder(run, store, news, raw):
    store.system.pipe_file("corpus/models/m.larm", (news / "news.larm").read_bytes())
    step = b'[[step]]\nmodel = "../models/m.larm"\nkeep = "sports"\ntop = 0.1'
    store.system.pipe_file("corpus/recipes/r.toml", step)
    assert run(raw, model="s3://corpus/recipes/r.toml", keep=None).summary["kept"] == 30


def test_a_download_links_query_is_no_part_of_the_shards_name(run, store, raw, out, tmp_path):
    run(raw / "b.jsonl.gz", to=tmp_path / "local")
    store.system.chmod("corpus/raw/b.jsonl.gz", "public-read")
    run(f"{os.environ['AWS_ENDPOINT_URL']}/corpus/raw/b.jsonl.gz?download=true")
    assert files(out) == files(tmp_path / "local")


def test_a_file_in_an_archive_is_read_by_its_url(cli, news, raw, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "zip", raw)
    done = cli("predict", news / "news.larm", f"zip://a.jsonl::{archive}")
    assert done.stdout.count("\n") == 50
