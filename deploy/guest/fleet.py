"""With default limits, an overfilled fleet costs terminals' programs and nothing else."""

from pathlib import Path

import user
from user import assert_responds, berth, cgroup, enter, is_alive, ok, shell, systemctl, until

HOGS = 3
# Each takes a share of the machine's memory, and goes on using all of it. Its pages are slow to compress.
HOG = """
import random, sys
held = bytearray(random.choices(b"abcd", k=4096)) * (int(sys.argv[1]) // 4096)
while True:
    held[::4096] = bytes(len(held) // 4096)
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


def pressure() -> str:
    manager = Path("/sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service")
    return (manager / "memory.pressure").read_text().split("full avg10=")[1].split()[0] + "%"


def prepare() -> None:
    berth("service", "install")
    user.run("systemd-run", "--user", "--unit=bystander", "python3", script("bystander.py", BYSTANDER))


def overfill() -> list[str]:
    """Runs hogs of half the user's memory each, until only one is left. Gives what their users were told."""
    quiet, hogs = shell(), [shell() for _ in range(HOGS)]
    spared = [main_pid("berth"), main_pid("bystander"), quiet["pid"], quiet["workerPid"]]
    assert all(map(is_alive, spared))
    fleet = cgroup(quiet["pid"]).parent.parent
    size = int((fleet / "memory.max").read_text()) * 2 // 3
    go, hog = Path.home() / "go", script("hog.py", HOG)
    go.unlink(missing_ok=True)
    for terminal in hogs:
        enter(terminal, f"until [ -e {go} ]; do sleep 1; done; python3 {hog} {size}")
    # The kernel counts its own kills. systemd-oomd takes the shell too.
    events = fleet / "memory.events"
    kills = lambda: user.counter(events, "oom_kill") + sum(not is_alive(it["pid"]) for it in hogs)
    earlier = kills()
    go.touch()
    for count in range(1, HOGS):
        until(f"kill {count}", lambda: kills() >= earlier + count, pause=2)
        print(f"kill {count}, at a pressure of {pressure()}")

    victims = lambda: [now for now in map(user.show, hogs) if now["outOfMemory"]]
    until("the kills to be reported", lambda: len(victims()) >= HOGS - 1, pause=2)
    told = [victim["outOfMemory"]["message"] for victim in victims()]
    assert all("out of memory" in user.screen(victim) for victim in victims())
    for terminal in hogs:
        # A killed worker would read `lost`.
        now = user.show(terminal)
        assert now["exit"] is None or now["exit"]["cause"] == "out_of_memory", now
        berth("terminal", "close", terminal["id"])
    assert all(map(is_alive, spared)), spared
    assert_responds(quiet)
    return told


def without_swap() -> None:
    ok(f"150% of the memory and no swap: the gateway, workers and bystander live; {overfill()}")


def with_swap() -> None:
    # The fleet's default limits are worked out at the start.
    systemctl("restart", "berth")
    told = overfill()
    assert any("systemd-oomd" in message for message in told), told
    systemctl("stop", "bystander")
    ok(f"150% of the memory and swap: the gateway, workers and bystander live; {told}")
