"""Checks that SIGTERM ends a node whose broker is gone.

Run it as `kafka.sh 1 python stopping.py DWELLBENCH`. It kills that broker.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from failover import process_id
from recovery import BROKERS, PATIENCE_S, Nodes


def main() -> None:
    nodes = Nodes(sys.argv[1], Path())
    command = nodes.command("stopping", "stopping")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as node:
        assert node.stdout
        try:
            nodes.ask("grpc://" + node.stdout.readline().decode().split()[-1], "namespaces")
            os.kill(process_id(BROKERS), signal.SIGKILL)
            # Meanwhile the node finds out.
            time.sleep(3)
            node.terminate()
            assert node.wait(PATIENCE_S) == 0
        finally:
            node.kill()
    print("the node has ended without its broker")


if __name__ == "__main__":
    main()
