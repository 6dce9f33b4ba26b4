"""upload, record --upload and URLs as input, against real ClickHouse servers on loopback."""
import collections
import contextlib
import http.server
import json
import re
import shutil
import signal
import socket
import ssl
import sys
import threading
import time
import urllib.parse

import clickhouse
import pytest
from conftest import LOCUS, Sandbox, need, need_perf_events
from wall_clock import started_at

BUSY = "while :; do :; done"
LOGIN = {"LOCUS_FLEET_USER": "writer", "LOCUS_FLEET_PASSWORD": clickhouse.PASSWORD}
PLAIN = ["--no-inline"]
HOUR = 3600
NOON = 1773489600  # 2026-03-14T12:00:00Z


def without_proxies(box):
    box.env = {name: value for name, value in box.env.items()
               if not name.lower().endswith("_proxy") and not name.startswith("LOCUS_FLEET")}
    return box


@pytest.fixture
def box(tmp_path, files):
    for name in "a.data", "b.data", "flat.data":
        shutil.copy(files / name, tmp_path)
    return without_proxies(Sandbox(tmp_path))


@pytest.fixture(scope="module")
def files(module_box):
    need_perf_events()
    if "curl: [ on" not in module_box.locus("version", "--build-options").stdout:
        pytest.skip("built without libcurl")
    module_box.cc("fleet_work.cc", "work", compiler="g++")
    for name, flags in ("a", ["-g"]), ("b", ["-g"]), ("flat", []):
        module_box.locus("record", "-e", "cpu-clock", "-e", "page-faults/period=1/", *flags,
                         "-o", f"{name}.data", "./work", 150)
    return module_box.path


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    if not clickhouse.PROGRAM:
        pytest.skip("clickhouse-server is not installed")
    servers = clickhouse.cluster(tmp_path_factory.mktemp("servers"), 2)
    yield servers
    for server in servers:
        server.kill()


@pytest.fixture
def shards(running):
    for server in running:
        if not server.process or server.process.poll() is not None:
            server.start()
    return running


@pytest.fixture
def database(request):
    return "".join(filter(str.isalnum, request.node.name))


@pytest.fixture
def url(shards, database):
    return f"{shards[0].url}?database={database}"


@pytest.fixture
def sharded(shards, database, url):
    for server in shards:
        for statement in clickhouse.sharded_schema(database):
            server.sql(statement)
    return url


def inputs(*names):
    return [word for name in names for word in ("-i", name)]


def folded(box, *names, flags=(), **options):
    stacks = collections.Counter()
    for line in box.locus("export", "--format", "folded", *flags, *inputs(*names),
                          **options).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[stack] += int(count)
    assert stacks
    return stacks


def moved(box, source, name, start):
    (box.path / name).write_bytes(started_at((box.path / source).read_bytes(), start))
    return name


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def mock(respond, context=None):
    """`respond` takes a request and its body, and gives a status and a body, or None to hang up."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            answer = respond(self, self.rfile.read(int(self.headers["Content-Length"])))
            if answer:
                self.send_response(answer[0])
                self.send_header("Location", "/elsewhere")
                self.send_header("Content-Length", len(answer[1]))
                self.end_headers()
                self.wfile.write(answer[1])

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http{'s' if context else ''}://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@pytest.mark.parametrize("layout", ["url", "sharded"])
def test_every_view_shows_what_the_files_show(box, request, layout):
    url = request.getfixturevalue(layout)
    box.locus("upload", "--to", url, "a.data", "b.data")
    for flags in [], ["--no-inline"], ["-e", "page-faults"], ["--symbols", "app::spin"]:
        assert folded(box, url, flags=flags) == folded(box, "a.data", "b.data", flags=flags)
    assert any("app::spin;mix" in stack.replace("_[i]", "") for stack in folded(box, url))
    for flags in [], ["--no-children", "-g", "none", "-n", "--show-total-period"], \
            ["--max-stack", 2], ["--dsos", "work", "--sort", "sym"], ["--comms", "other"]:
        ours, theirs = (box.locus("report", "--stdio", *flags, *inputs(*names)).stdout
                        for names in ([url], ["a.data", "b.data"]))
        assert ours == theirs
    for output in "flame.html", "flame.svg":
        box.locus("flame", "-i", url, "-o", output)
        assert "app::spin" in (box.path / output).read_text()
    for form in "firefox", "speedscope":
        assert "app::spin" in json.dumps(
            json.loads(box.locus("export", "--format", form, "-i", url).stdout))
    assert folded(box, url, "flat.data") == folded(box, "a.data", "b.data", "flat.data")


def test_a_heap_keeps_its_bytes_and_blocks(box, url):
    box.locus("record", "-o", "heap.data", "--heap", sys.executable, "-c",
              "kept = [bytes(10000) for _ in range(5000)]")
    box.locus("upload", "--to", url, "heap.data")
    assert folded(box, url) == folded(box, "heap.data")
    ours, theirs = (box.locus("report", "-n", "-g", "none", "-i", name).stdout
                    for name in (url, "heap.data"))
    assert ours == re.sub(", with a standard error.*", "", theirs)


def test_diff_compares_labels(box, url):
    box.locus("upload", "--to", url, "--label", "version=1", "a.data")
    box.locus("upload", "--to", url, "--label", "version=2", "b.data")
    expected = box.locus("diff", "-q", "a.data", "b.data").stdout
    assert "app::spin" in expected
    assert box.locus("diff", "-q", f"{url}&version=1", f"{url}&version=2", "--flame",
                     "diff.html").stdout == expected
    assert box.locus("diff", "-q", "a.data", f"{url}&version=2").stdout == expected


def test_times_and_labels_choose(box, url):
    for name, source, start, labels in [
            ("1", "a.data", NOON, ["service=api", "host=one"]),
            ("2", "b.data", NOON + HOUR, ["service=api", "zone=x", "host=two"]),
            ("3", "flat.data", NOON + 24 * HOUR, ["service=db", "zone=x", "host=two"])]:
        box.locus("upload", "--to", url, *(f"--label={label}" for label in labels),
                  moved(box, source, name, start))
    for choice, names in {
            "service=api": "12", "service=api&zone=x": "2", "zone!=x": "1", "host=two": "23",
            "service=db&zone=x&service=api": "23", "host!=two&comm=work": "1",
            f"from={NOON + HOUR}": "23", f"to={NOON + HOUR}": "1", "to=now&from=-20000d": "123",
            "from=2026-03-14T13:30+01:00&to=2026-03-15T00:00:00Z": "2"}.items():
        assert folded(box, f"{url}&{choice}", flags=PLAIN) == folded(box, *names, flags=PLAIN), \
            choice
    assert "no samples of those" in box.locus("report", "-i", f"{url}&zone=y", status=1).stderr
    for flags in ["--pid", 1], ["--time", "10%/1"], ["--sort", "cpu"], ["--sort", "srcline"]:
        assert "summed stacks lack" in box.locus("report", "-i", url, *flags, status=2).stderr


def test_names_and_labels_are_data(box, url, files):
    text = "'); DROP TABLE samples; -- \\' `\"\t%&=é"
    comm = "a'b\\`-- \""
    shutil.copy(files / "work", box.path / comm)
    box.locus("record", "-o", "perf.data", "-e", "cpu-clock", "-g", f"./{comm}", 50)
    box.locus("upload", "--to", url, "--label", f"note={text}", "--label", f"host={text}",
              "perf.data")
    box.locus("upload", "--to", url, "a.data")
    for key, value in ("note", text), ("host", text), ("comm", comm):
        assert folded(box, f"{url}&{key}={urllib.parse.quote(value)}") == folded(box, "perf.data")
    box.locus("report", "-i", f"{url}&note=' OR ''='", status=1)
    box.locus("report", "-i", f"{url}`x", status=2)


def test_a_sample_counts_once_wherever_its_copies_are(box, sharded, shards, database):
    box.locus("upload", "--to", sharded, "a.data", "a.data")
    box.locus("upload", "--to", sharded, "--label", "again=yes", "--no-inline", "a.data")
    box.locus("inject", "-i", "a.data", "-o", "copy.data")
    box.locus("upload", "--to", f"{shards[1].url}?database={database}", "copy.data")
    # As after a change in the number of shards.
    for server in shards:
        server.sql(f"INSERT INTO {database}.samples_local SELECT * FROM {database}.samples")
    assert folded(box, sharded, flags=PLAIN) == folded(box, "a.data", flags=PLAIN)


@pytest.mark.parametrize("victim, table, share", [
    (0, "samples", 0.5), (0, "samples", 1), (1, "stacks", 0.5), (1, "samples", 0.5)])
def test_killing_a_server_in_mid_upload(box, sharded, shards, database, victim, table, share):
    """The server dies with half of an insert, or with all of it and before we have its answer."""
    def relay(request, body):
        is_fatal = f".{table} " in urllib.parse.unquote(request.path)
        with socket.create_connection(("127.0.0.1", shards[0].port)) as server:
            cut = int(len(body) * share) if is_fatal else len(body)
            server.sendall(f"POST {request.path} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
                           .encode() + body[:cut])
            if cut == len(body):
                assert b" 200 " in server.recv(4096)
            if not is_fatal:
                return 200, b""
            shards[victim].kill()
            with contextlib.suppress(OSError):
                server.sendall(body[cut:])
                server.recv(4096)

    names = [moved(box, "flat.data", f"{i}.data", NOON + 10 * i) for i in range(24)]
    with mock(relay) as proxy:
        box.locus("upload", "--to", f"{proxy}?database={database}", *names, status=1)
    box.locus("upload", "--to", sharded, *names, status=1)
    box.locus("report", "-i", sharded, status=1)
    shards[victim].start()
    assert "lacks" not in box.locus("report", "-i", sharded, status=None).stderr
    box.locus("upload", "--to", sharded, *names)
    assert folded(box, sharded) == folded(box, *names)
    for server in shards:
        assert int(server.sql(f"SELECT count() FROM {database}.samples_local"))


def test_missing_stacks_keep_their_samples(box, url, shards, database):
    box.locus("upload", "--to", url, "a.data")
    shards[0].sql(f"TRUNCATE TABLE {database}.stacks")
    assert "lacks" in box.locus("report", "-i", url).stderr
    assert folded(box, url) == {"work;[missing on the server]": folded(box, "a.data").total()}


def test_ids_stay_as_they_were(box, url, shards, database):
    box.locus("record", "-o", "perf.data", "-e", "cpu-clock", "--call-graph", "dwarf,8",
              "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done")
    box.locus("upload", "--to", url, "perf.data")
    assert shards[0].sql(f"SELECT DISTINCT id FROM {database}.frames WHERE "
                         "name = '[cut: too few stack bytes]'") == "14493073112475897082"


@contextlib.contextmanager
def recorder(box, url, *flags):
    with open(box.path / "log", "w") as log, box.start(
            LOCUS, "record", "-o", "perf.data", "-e", "cpu-clock", "-F", 499, "-g",
            "--switch-output=100ms", "--upload", url, *flags, "sh", "-c", BUSY,
            stderr=log) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(120)


def segments(box):
    return sorted(box.path.glob("perf.data.2*"))


def log(box):
    return (box.path / "log").read_text()


def test_record_uploads_through_an_outage(box, sharded, shards, database):
    with recorder(box, sharded, "--label", "service=api"):
        wait_for(lambda: shards[0].sql(f"SELECT count() FROM {database}.samples") != "0")
        shards[1].kill()
        wait_for(lambda: len(list(box.path.glob("unsent-perf.data/*.rows"))) > 3)
        wait_for(lambda: "cannot upload" in log(box))
        shards[1].start()
        wait_for(lambda: "have been uploaded" in log(box))
    assert not (box.path / "unsent-perf.data").exists()
    expected = folded(box, *segments(box), flags=PLAIN)
    assert folded(box, f"{sharded}&service=api", flags=PLAIN) == expected
    box.locus("upload", "--to", sharded, *segments(box))
    assert folded(box, sharded, flags=PLAIN) == expected


def test_a_silent_server_stalls_nothing_and_the_rest_is_sent_later(box, url):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        with recorder(box, f"http://127.0.0.1:{silent.getsockname()[1]}/", "--label", "run=1"):
            wait_for(lambda: len(segments(box)) > 5)
    assert "not uploaded yet" in log(box)
    shutil.copytree(box.path / "unsent-perf.data", box.path / "copy")
    (box.path / "copy" / "1-1.rows").write_bytes(b"LOCUSUP1" + bytes(40))
    assert "damaged" in box.locus("upload", "--to", f"{url}2", "copy").stderr
    assert [path.name for path in (box.path / "copy").iterdir()] == ["1-1.rows.damaged"]
    box.locus("record", "-o", "perf.data", "-e", "cpu-clock", "--upload", url, "--label",
              "run=2", "true")
    for each in url, f"{url}2":
        assert folded(box, f"{each}&run=1") == folded(box, *segments(box), flags=PLAIN)


def test_a_file_that_is_being_recorded_is_refused(box):
    with mock(lambda *_: (200, b"")) as server, box.start(
            LOCUS, "record", "-o", "perf.data", "-e", "cpu-clock", "sh", "-c", BUSY) as process:
        try:
            wait_for(lambda: "still being recorded" in box.locus(
                "upload", "--to", server, "perf.data", status=None).stderr)
        finally:
            process.send_signal(signal.SIGINT)


def test_what_waits_is_limited(box):
    with mock(lambda *_: (503, b"away")) as away:
        with recorder(box, away, "--upload-limit", "1B"):
            wait_for(lambda: log(box).count("were dropped") > 2)
    assert len(list(box.path.glob("unsent-perf.data/*"))) == 1


def test_credentials(box, url):
    box.locus("upload", "--to", url, "a.data", env=box.env | LOGIN)
    (box.path / "login").write_text(f"\ufeffreader:{clickhouse.PASSWORD}\r\n")
    reader = box.env | {"LOCUS_FLEET_CREDENTIALS": "login"}
    assert folded(box, url, env=reader) == folded(box, "a.data")
    assert "readonly" in box.locus("upload", "--to", url, "b.data", env=reader, status=1).stderr
    wrong = box.env | LOGIN | {"LOCUS_FLEET_PASSWORD": "hunter2"}
    assert "hunter2" not in box.locus("report", "-i", url, env=wrong, status=1).stderr
    done = box.locus("record", "-o", "perf.data", "-e", "page-faults", "-c", 1, "--call-graph",
                     "dwarf", "--upload", url, "env", env=box.env | LOGIN)
    assert "LOCUS_FLEET_USER" in done.stdout and "upload" not in done.stderr
    assert clickhouse.PASSWORD not in done.stdout
    assert clickhouse.PASSWORD.encode() not in (box.path / "perf.data").read_bytes()


@pytest.mark.parametrize("form", [
    "http://me:hunter2@{}/", "http://me:hunter2/x@{}/", "http://me:hunter2?x@{}/",
    "http://{}/?password=hunter2", "http://{}/?user=me&pass%77ord=hunter2"])
def test_a_url_with_credentials_is_refused(box, form):
    requests = []
    with mock(lambda *request: requests.append(request)) as server:
        url = form.format(urllib.parse.urlsplit(server).netloc)
        for command in ["upload", "--to", url, "a.data"], ["diff", url, url], \
                ["record", "--upload", url, "true"]:
            message = box.locus(*command, status=2).stderr
            assert "credentials" in message and "hunter2" not in message
        assert "hunter2" not in box.locus("script", "-i", url, status=2).stderr
    assert not requests and not (box.path / "perf.data").exists()


@pytest.mark.parametrize("status, body, message", [
    (307, b"", "redirects"), (200, b"<html>Welcome", "Welcome"), (500, b"\x1b[2J", "\\x1b[2J"),
    (403, f"no {clickhouse.PASSWORD}".encode(), "left out")])
def test_odd_answers_are_failures(box, status, body, message):
    paths = []
    with mock(lambda request, _: paths.append(request.path) or (status, body)) as server:
        done = box.locus("upload", "--to", server, "a.data", env=box.env | LOGIN, status=1)
        assert message in done.stderr and clickhouse.PASSWORD not in done.stderr
        assert server in box.locus("report", "-i", server, status=1).stderr
    assert len(paths) == 2


def test_tls_is_verified(box):
    need("openssl")
    for name, address in ("right", "IP:127.0.0.1"), ("wrong", "DNS:other.invalid"):
        box.run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                "-addext", f"subjectAltName={address}", "-keyout", f"{name}.key", "-out", name)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(box.path / name, box.path / f"{name}.key")
        with mock(lambda *_: (200, b""), context) as server:
            command = "upload", "--to", server, "flat.data"
            assert "certificate" in box.locus(*command, status=1).stderr
            box.locus(*command, env=box.env | {"LOCUS_FLEET_CA_FILE": name},
                      status=int(name == "wrong"))


def test_a_bad_file_does_not_keep_the_others_back(box, url):
    (box.path / "junk").write_text("junk" * 100)
    assert "junk" in box.locus("upload", "--to", url, "junk", "a.data", status=1).stderr
    assert folded(box, url) == folded(box, "a.data")
    for flags in ["--label", "x"], ["--label", "from=1"], ["--label", "a=1", "--label", "a=2"]:
        assert "label" in box.locus("upload", "--to", url, *flags, "a.data", status=2).stderr
