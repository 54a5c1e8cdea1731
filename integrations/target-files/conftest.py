import contextlib
import json
import os
import subprocess

import pytest

BINARY = os.environ["DWELLBENCH"]
FLEET = """
[fleet]
devices = 12
duration = "2h"
gateway_size = 4

[[group]]
name = "pump"
interval = "30s"

[noise.resends]
[noise.flaps]
"""


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.write("fleet.toml", FLEET)

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def exits(self, status, *arguments, **variables):
        done = subprocess.run(
            [BINARY, *arguments],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        said = " ".join((done.stdout + done.stderr).split())
        assert done.returncode == status, done.stdout + done.stderr
        return said

    def run(self, status, target, *flags, source=("run", "fleet.toml"), **variables):
        self.write("target.toml", target)
        return self.exits(
            status, *source, "--target", "target.toml", "--out", "r", *flags, **variables
        )

    @property
    def result(self):
        return json.loads((self.folder / "r/result.json").read_text())

    @property
    def verdicts(self):
        layers = self.result["layers"]
        return {it["name"]: it["verdict"] for it in layers if it["verdict"] != "inconclusive"}

    @contextlib.contextmanager
    def agents(self, **variables):
        command = [BINARY, "agent", "--listen", "0"]
        started = [
            subprocess.Popen(
                command,
                env=os.environ | variables,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            for _ in range(2)
        ]
        try:
            lines = [
                next(line for line in it.stdout if line.startswith("listening on"))
                for it in started
            ]
            yield ",".join(line.split()[-1] for line in lines)
        finally:
            for agent in started:
                agent.kill()
                agent.communicate()


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
