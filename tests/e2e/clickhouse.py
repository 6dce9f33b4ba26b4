"""ClickHouse servers on loopback, each with a small configuration and a folder of its own."""
import os
import pathlib
import shutil
import socket
import subprocess
import time
import urllib.request

PROGRAM = shutil.which("clickhouse-server", path=os.environ["PATH"] + ":/usr/sbin")
PASSWORD = "s3cret:of/the fleet"

SETTINGS = """<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host><interserver_http_host>127.0.0.1</interserver_http_host>
<http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
<path>{path}/</path><users_config>users.xml</users_config>
<mark_cache_size>100000000</mark_cache_size><timezone>Asia/Tokyo</timezone>
<remote_servers><fleet>{shards}</fleet></remote_servers>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
USER = """<{0}><password>{1}</password><profile>{2}</profile><quota>default</quota>
<networks><ip>127.0.0.1</ip></networks></{0}>"""
USERS = f"""<yandex>
<profiles><default><background_pool_size>2</background_pool_size></default>
<reader><readonly>1</readonly></reader></profiles>
<quotas><default/></quotas>
<users>{USER.format("default", "", "default")}{USER.format("writer", PASSWORD, "default")}
{USER.format("reader", PASSWORD, "reader")}</users>
</yandex>"""


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Server:
    def __init__(self, path: pathlib.Path, http: int, tcp: int, shard_ports: list[int]):
        self.path, self.port, self.url = path, http, f"http://127.0.0.1:{http}/"
        self.process: subprocess.Popen[bytes] | None = None
        path.mkdir()
        (path / "users.xml").write_text(USERS)
        (path / "config.xml").write_text(SETTINGS.format(
            http=http, tcp=tcp, path=path, shards="".join(map(SHARD.format, shard_ports))))

    def sql(self, statement: str) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.url, statement.encode(), timeout=600) as answer:
            return str(answer.read().decode().strip())

    def start(self) -> None:
        with open(self.path / "log", "ab") as log:
            self.process = subprocess.Popen(
                [str(PROGRAM), f"--config-file={self.path}/config.xml"], cwd=self.path,
                env=dict(os.environ, CLICKHOUSE_WATCHDOG_ENABLE="0"),
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        while self.process.poll() is None:
            try:
                self.sql("SELECT 1")
                return
            except OSError:
                time.sleep(0.05)
        raise RuntimeError((self.path / "log").read_text())

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


def cluster(path: pathlib.Path, count: int) -> list[Server]:
    """The shards of a cluster called `fleet`. They are not started."""
    ports = free_ports(2 * count)
    return [Server(path / f"shard{i}", ports[i], ports[count + i], ports[count:])
            for i in range(count)]


def sharded_schema(database: str) -> list[str]:
    """The statements of the manual, for one server: ON CLUSTER would need ZooKeeper."""
    page = (pathlib.Path(__file__).resolve().parents[2] / "docs" / "fleet.md").read_text()
    text = page.split("```sql")[1].split("```")[0].replace("locus", database)
    return [statement for statement in text.split(";") if statement.strip()]
