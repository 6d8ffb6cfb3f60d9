"""In a container, Berth's limits are the container's, and a hog does not take the container with it."""

import json
import subprocess
from pathlib import Path

import user
from user import assert_responds, berth, counter, enter, ok, shell, wait

ROOT = Path("/sys/fs/cgroup")
# What the job gives the container.
LIMIT = 512 << 20
# It takes memory as fast as it can, up to twice the container's limit.
HOG = "kept = [b'x' * (8 << 20) for _ in range(128)]"


def figures() -> None:
    stats = berth("stats")
    assert stats["containment"]["level"] == "subreaper", stats
    assert stats["fleet"]["limits"]["memoryMax"] == LIMIT // 4 * 3, stats
    assert stats["memory"]["hostTotalBytes"] == LIMIT, stats
    assert stats["fleet"]["roomBytes"] < stats["memory"]["hostAvailableBytes"] < LIMIT, stats
    doctor = subprocess.run(["berth", "doctor"], capture_output=True, text=True).stdout
    assert "only 1000 allowed" in doctor, doctor
    ok("the fleet's limit, the host's memory and the limit on processes are the container's")


def hogs() -> None:
    neighbour, greedy = shell(), shell()
    for kills in (1, 2, 3):
        enter(greedy, f'python3 -c "{HOG}"; echo status-{kills}-$?')
        wait(greedy, f"text:status-{kills}-137")
        assert user.show(greedy)["outOfMemory"]["kills"] == kills
    assert_responds(greedy)
    assert_responds(neighbour)
    assert counter(ROOT / "memory.events", "oom_kill") == 0
    ok("Berth kills three hogs in a row before the kernel kills the container, and their shell lives")


def under_init() -> None:
    assert (ROOT / "memory.oom.group").read_text() == "1\n"
    # With regular samples this rare, only the watch on the container's cgroup can find a hog.
    command = ["env", "BERTH_FLEET_SAMPLE_INTERVAL=10m", "berth", "init", "--json", "--log-level", "error"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as init:
        try:
            assert init.stdout and "url" in json.loads(init.stdout.readline())
            figures()
            hogs()
        finally:
            init.terminate()
    assert init.returncode == 0
