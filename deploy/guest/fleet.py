"""With default limits, an overfilled fleet costs terminals' programs and nothing else."""

from pathlib import Path

import user
from user import Object, assert_responds, berth, cgroup, enter, is_alive, ok, shell, systemctl, until

HOGS = 3
# Each takes a share of the machine's memory, and goes on using all of it.
HOG = """
import sys
held = bytearray(int(sys.argv[1]))
while True:
    for page in range(len(held) // 4096):
        held[page * 7919 * 4096 % len(held)] = 1
"""
# The user's other program. It is as large as a desktop's shell, and wakes often.
BYSTANDER = """
import time
held = bytearray(48 << 20)
while True:
    held[::4096] = bytes(len(held) // 4096)
    time.sleep(2)
"""


def script(name: str, text: str) -> str:
    path = Path.home() / name
    path.write_text(text)
    return str(path)


def main_pid(unit: str) -> int:
    return int(systemctl("show", unit, "--property=MainPID", "--value"))


def overfill(share: float) -> list[Object]:
    """Runs hogs that together take `share` of the memory, until one is killed. Gives the victims."""
    berth("service", "install")
    user.run("systemd-run", "--user", "--unit=bystander", "python3", script("bystander.py", BYSTANDER))
    quiet, hogs = shell(), [shell() for _ in range(HOGS)]
    spared = [main_pid("berth"), main_pid("bystander"), quiet["pid"], quiet["workerPid"]]
    assert all(map(is_alive, spared))
    size = int(berth("stats")["memory"]["hostTotalBytes"] * share / HOGS) // 4096 * 4096
    go, hog = Path.home() / "go", script("hog.py", HOG)
    go.unlink(missing_ok=True)
    for terminal in hogs:
        enter(terminal, f"until [ -e {go} ]; do sleep 1; done; python3 {hog} {size}")
    events = cgroup(quiet["pid"]).parent.parent / "memory.events"
    kills = user.counter(events, "oom_kill")
    go.touch()
    struck = lambda: user.counter(events, "oom_kill") > kills or not all(is_alive(it["pid"]) for it in hogs)
    until("a kill", struck, pause=2)

    told = lambda: [now for now in map(user.show, hogs) if now["outOfMemory"]]
    victims = until("the kill to be reported", told, pause=2)
    for victim in victims:
        assert "out of memory" in user.screen(victim)
    for terminal in hogs:
        # A killed worker would read `lost`.
        now = user.show(terminal)
        assert now["state"] == "running" or now["exit"]["cause"] == "out_of_memory", now
        berth("terminal", "close", terminal["id"])
    assert all(map(is_alive, spared)), spared
    assert_responds(quiet)
    systemctl("stop", "bystander")
    user.remove_service()
    return victims


def without_swap() -> None:
    victims = overfill(1.2)
    ok(f"120% of the memory, no swap: gateway, workers and bystander live ({victims[0]['outOfMemory']['message']})")


def with_swap() -> None:
    victims = overfill(1.2)
    assert any("systemd-oomd" in victim["outOfMemory"]["message"] for victim in victims), victims
    ok(f"120% of the memory, slow swap: gateway, workers and bystander live ({victims[0]['outOfMemory']['message']})")
