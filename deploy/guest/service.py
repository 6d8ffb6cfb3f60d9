"""Terminals keep their pids through all that can happen to a service. Each login runs some of these."""

import json
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import user
from user import Object, assert_responds, berth, cgroup, is_alive, ok, systemctl, until

KEPT = Path.home() / "kept.json"
PORT = 6770


def keep(*terminals: Object) -> None:
    KEPT.write_text(json.dumps(terminals))


def kept() -> list[Object]:
    return json.loads(KEPT.read_text())


def assert_kept(event: str) -> None:
    for terminal in kept():
        assert_responds(terminal)
    ok(f"terminals keep their pids {[terminal['pid'] for terminal in kept()]} through {event}")


def gateway() -> int:
    return berth("stats")["pid"]


def faults() -> list[str]:
    """But for the kernel's limits, which follow from the guest's small memory."""
    found = [finding["check"] for finding in berth("doctor")["findings"] if finding["status"] != "ok"]
    return [check for check in found if check not in ("processes", "file watches")]


def probe(port: int = PORT) -> None:
    with socket.create_connection(("127.0.0.1", port), timeout=user.PATIENCE) as link:
        link.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert b" 200 " in link.makefile("rb").readline()


@contextmanager
def probing() -> Iterator[list[Exception | None]]:
    """Connects again and again meanwhile, and gives the outcome of each."""
    outcomes: list[Exception | None] = []
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(0.02):
            try:
                outcomes.append(probe())
            except Exception as error:
                outcomes.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield outcomes
    finally:
        done.set()
        thread.join()


def assert_contained() -> None:
    containment = berth("stats")["containment"]
    assert (containment["level"], containment["survivesRestart"]) == ("systemd", True), containment


def install_without_linger() -> None:
    assert faults() == ["server", "linger"], berth("doctor")
    assert not berth("service", "install", "--no-linger")["linger"]
    assert faults() == ["linger"], berth("doctor")
    keep(user.shell())


def lost_without_linger() -> None:
    assert not is_alive(kept()[0]["pid"])
    ok("without linger a logout ends terminals here, as doctor warned")


def install() -> None:
    assert berth("service", "install")["linger"]
    assert_contained()
    assert faults() == [], berth("doctor")
    keep(user.shell(), user.shell())
    links = {os.readlink(f"/proc/{gateway()}/fd/{fd}") for fd in (3, 4)}
    assert all(link.startswith("socket:") for link in links), links
    for pid in (kept()[0]["pid"], kept()[0]["workerPid"]):
        assert cgroup(pid).parent.name.startswith(f"berth-{kept()[0]['id']}-"), cgroup(pid)
        names = Path(f"/proc/{pid}/environ").read_text().split("\0")
        assert not any(name.startswith(("LISTEN_", "NOTIFY_", "WATCHDOG_")) for name in names), names
        assert links.isdisjoint(os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())
    ok("the service runs, with linger and a scope for each terminal; doctor finds nothing")


def restart() -> None:
    before = gateway()
    with probing() as outcomes:
        for _ in range(3):
            systemctl("restart", "berth")
    assert gateway() != before
    assert outcomes and not any(outcomes), outcomes
    ok(f"all {len(outcomes)} connections made during three restarts were answered")
    assert_kept("systemctl restart")


def replaced(before: int) -> None:
    """Connects to nothing, so that it is not a connection that starts the next gateway."""
    main = lambda: int(systemctl("show", "berth", "--property=MainPID", "--value"))
    until("systemd to start another gateway", lambda: main() not in (0, before), pause=2)


def crash() -> None:
    os.kill(before := gateway(), signal.SIGKILL)
    replaced(before)
    assert_kept("a crash of the gateway")


def hang() -> None:
    os.kill(before := gateway(), signal.SIGSTOP)
    replaced(before)
    assert_kept("a hang, which the watchdog ended")


def logout() -> None:
    assert_kept("a logout")


def upgrade() -> None:
    assert faults() == ["upgrade"], berth("doctor")
    keep(*kept(), user.shell())
    systemctl("restart", "berth")
    old_worker = kept()[0]["workerPid"]
    assert os.readlink(f"/proc/{gateway()}/exe") != os.readlink(f"/proc/{old_worker}/exe")
    assert faults() == [], berth("doctor")
    assert_kept("an upgrade of the package")


def reinstall() -> None:
    berth("service", "install", "--listen", str(PORT + 1))
    probe(PORT + 1)
    assert_kept("a change of address")


def killed_worker() -> None:
    user.assert_killed_worker_leaves_nothing()


def scopes() -> list[str]:
    listed = systemctl("list-units", "--all", "--plain", "--no-legend", "berth*.scope")
    return [line.split()[0] for line in listed.splitlines()]


def close() -> None:
    user.assert_close_leaves_nothing()
    until("the scope to go", lambda: len(scopes()) == len(kept()))
    ok("a close leaves no process, no cgroup and no scope")


def uninstall() -> None:
    assert berth("service", "uninstall")["removed"]
    assert systemctl("list-unit-files", "--no-legend", "berth.*", "default.target").count("berth") == 0
    berth("service", "install")
    assert_kept("an uninstall and an install")
    user.remove_service()
    until("the scopes to go", lambda: not scopes())
    ok("after `stop --all` no scope is left")


def system_start() -> None:
    assert_contained()
    assert cgroup(gateway()).name == "berth@1000.service"
    assert faults() == [], berth("doctor")
    probe()
    keep({**user.shell(), "gateway": gateway()})


def system_restarted() -> None:
    assert gateway() != kept()[0]["gateway"]
    assert_kept("a logout and a restart of the system unit")
    berth("stop", "--all")
