"""A private OpenSearch node: on loopback, behind a generated password."""

import base64
import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from backscroll.stack.account import hand_over, server_launcher
from backscroll.stack.folders import PASSABLE, own_folder, saved_password, write_private
from backscroll.stack.install import install
from backscroll.stack.loopback import HOST, answers, free_port
from backscroll.stack.plugin import home_with_plugin
from backscroll.stack.process import Process, server_environment
from backscroll.stack.settings import StackSettings, read_settings

PACKAGE = "opensearch 3.5.*"
USER = "backscroll"
SETTINGS = {
    "cluster.name": "backscroll",
    "network.host": HOST,
    "discovery.type": "single-node",
    # The default percentages would make a large, nearly full disk read-only with many gigabytes to spare.
    "cluster.routing.allocation.disk.watermark.low": "1gb",
    "cluster.routing.allocation.disk.watermark.high": "500mb",
    "cluster.routing.allocation.disk.watermark.flood_stage": "200mb",
    # The default is four threads on two cores, which one project's slow searches could all occupy.
    "thread_pool.search.size": 16,
}

# What `bin/opensearch` passes, less its GC log and heap dumps. That script starts five other JVMs first, and splits
# paths at spaces, which the usual data folder of macOS has.
JVM_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UseG1GC",
    "-XX:G1ReservePercent=25",
    "-XX:InitiatingHeapOccupancyPercent=30",
    "-XX:+UseCompactObjectHeaders",
    "-XX:+AlwaysPreTouch",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-Xss1m",
    "--add-modules=jdk.incubator.vector",
    "--enable-native-access=ALL-UNNAMED",
    "-Dfile.encoding=UTF-8",
    "-Djava.awt.headless=true",
    "-Djna.nosys=true",
    "-Dio.netty.noUnsafe=true",
    "-Dio.netty.noKeySetOptimization=true",
    "-Dio.netty.recycler.maxCapacityPerThread=0",
    "-Dio.netty.allocator.numDirectArenas=0",
    "-Dlog4j.shutdownHookEnabled=false",
    "-Dlog4j2.disable.jmx=true",
    "-Dorg.apache.lucene.store.MMapDirectory.sharedArenaMaxPermits=1",
    "-Dopensearch.distribution.type=tar",
    "-Dopensearch.bundled_jdk=true",
)

LOG_TO_CONSOLE = """\
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{ISO8601} %p [%node_name] %c{1}%marker: %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
"""


class OpenSearch(Process):
    """The node whose files are in `folder`.

    `settings` are added to `opensearch.yml`. To form a cluster, give each node the same `password`, a
    `transport_port`, a `node.name`, `discovery.type: zen`, `discovery.seed_hosts` and
    `cluster.initial_cluster_manager_nodes`, and start them all before waiting for any.
    """

    def __init__(
        self,
        folder: Path,
        *,
        data_folder: Path | None = None,
        port: int | None = None,
        transport_port: int | None = None,
        heap: str | None = None,
        password: str | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        heap = heap or read_settings(StackSettings).opensearch_heap
        prefix = install("opensearch", PACKAGE)
        home = home_with_plugin(prefix)
        folder = own_folder(folder.resolve(), PASSABLE)
        login = f"{USER}:{password or saved_password(folder)}"
        self._authorization = f"Basic {base64.b64encode(login.encode()).decode()}"
        self._data = folder / "data"
        self._scratch = folder / "scratch"
        self.port = port or free_port()
        self.transport_port = transport_port or free_port()
        self.url = f"http://{login}@{HOST}:{self.port}"
        self._settings = {
            **SETTINGS,
            "backscroll.authorization": self._authorization,
            "http.port": self.port,
            "transport.port": self.transport_port,
            "path.data": str(self._data),
            "path.logs": str(self._scratch / "tmp"),
            **(settings or {}),
        }
        command = [
            *(str(prefix / "lib/jvm/bin/java"), f"-Xms{heap}", f"-Xmx{heap}", *JVM_OPTIONS),
            f"-javaagent:{home}/agent/opensearch-agent.jar",
            f"-Djava.io.tmpdir={self._scratch / 'tmp'}",
            f"-XX:ErrorFile={self._data / 'crash.log'}",
            f"-Dopensearch.path.home={home}",
            f"-Dopensearch.path.conf={self._scratch / 'config'}",
            *("-cp", f"{home}/lib/*", "org.opensearch.bootstrap.OpenSearch"),
        ]
        launcher = server_launcher(prefix, folder)
        super().__init__(
            "opensearch", command, data_folder or folder, env=server_environment(), cwd=folder, launcher=launcher
        )

    def prepare(self) -> None:
        if not self._data.exists():
            own_folder(self._data)
        hand_over(self._data)
        # Made anew each time, so that root never writes into a folder where the server could have left a link.
        shutil.rmtree(self._scratch, ignore_errors=True)
        own_folder(self._scratch, PASSABLE)
        config = own_folder(self._scratch / "config")
        write_private(config / "opensearch.yml", json.dumps(self._settings, ensure_ascii=False).encode())
        write_private(config / "log4j2.properties", LOG_TO_CONSOLE.encode())
        hand_over(config)
        hand_over(own_folder(self._scratch / "tmp"))

    def is_ready(self) -> bool:
        """Once it has joined a cluster. A red one counts: mending a lost index is the indexer's job."""
        health = "/_cluster/health?wait_for_no_initializing_shards&timeout=1s"
        return answers(self.port, health, authorization=self._authorization)
