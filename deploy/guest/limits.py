"""One terminal's limits take effect, at both levels that have hard ones."""

import json
import os
import subprocess
import time

import user
from user import assert_responds, berth, cgroup, counter, enter, ok, shell, until, wait

HOG = "b'x' * (512 << 20)"


def memory() -> None:
    neighbour, limited = shell(), shell("--memory-max", "128M")
    assert (cgroup(limited["pid"]) / "memory.max").read_text() == f"{128 << 20}\n"
    enter(limited, f'python3 -c "{HOG}"; echo status-$?')
    wait(limited, "text:status-137")
    wait(limited, "text:out of memory.*128")
    assert user.show(limited)["outOfMemory"]["kills"] == 1
    assert_responds(limited)
    assert_responds(neighbour)
    alone = berth("terminal", "create", "--memory-max", "128M", "--", "python3", "-c", HOG)
    assert wait(alone, "exit")["exit"]["cause"] == "out_of_memory"
    ok("512 MiB in a terminal of 128 MiB: the hog dies, its shell and neighbour live, the user is told")


def cpu() -> None:
    terminal = shell("--cpu-max", "0.1")
    stat = cgroup(terminal["pid"]) / "cpu.stat"
    enter(terminal, "echo busy-$$; while :; do :; done")
    wait(terminal, r"text:busy-\d")
    used, since = counter(stat, "usage_usec"), time.monotonic()
    time.sleep(10)
    share = (counter(stat, "usage_usec") - used) / 1e6 / (time.monotonic() - since)
    assert 0.02 < share < 0.15 and counter(stat, "nr_throttled") > 0, share
    berth("terminal", "close", terminal["id"])
    ok(f"a busy loop limited to 0.1 cores gets {share:.2f}")


def pids() -> None:
    terminal = shell("--pids-max", "8")
    payload = cgroup(terminal["pid"])
    enter(terminal, "sh -c 'for n in $(seq 20); do sleep 3000 & done'; echo status-$?")
    wait(terminal, r"text:status-[1-9]")
    assert counter(payload / "pids.events", "max") > 0
    assert 6 <= int((payload / "pids.current").read_text()) <= 8
    berth("terminal", "close", terminal["id"])
    ok("a terminal limited to 8 processes cannot start 20, and closes")


def all_limits() -> None:
    for check in (memory, cpu, pids):
        check()


def under_systemd() -> None:
    berth("service", "install")
    all_limits()
    user.remove_service()


def in_a_delegated_directory() -> None:
    """As in a container: this process starts in a cgroup that is the user's, with no user manager."""
    root = cgroup(os.getpid())
    (root / "checks").mkdir()
    (root / "checks/cgroup.procs").write_text("0")
    command = ["berth", "serve", "--json", "--cgroup-root", str(root)]
    join_root = lambda: (root / "cgroup.procs").write_text("0")
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, preexec_fn=join_root)
    ready = json.loads(server.stdout.readline())
    assert "url" in ready, ready
    containment = berth("stats")["containment"]
    assert containment["level"] == "cgroup", containment
    ok("a delegated directory gives the cgroup level")
    all_limits()
    user.assert_killed_worker_leaves_nothing()
    user.assert_close_leaves_nothing()
    berth("stop", "--all")
    server.wait()
    until("the cgroups to go", lambda: not list(root.glob("berth*")))
    ok("a close leaves no process and no cgroup")
