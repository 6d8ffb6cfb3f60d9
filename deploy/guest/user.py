"""What a user does and sees: commands, processes and cgroups."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Object = dict[str, Any]

# Seconds. Only a failure waits this long, so it is set for an emulator on a busy machine.
PATIENCE = 300


def ok(text: str) -> None:
    print(f"ok: {text}")


def run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def berth(*args: str) -> Object:
    return json.loads(run("berth", "--json", *args))


def systemctl(*args: str) -> str:
    return run("systemctl", "--user", *args).strip()


def until(what: str, probe: Callable[[], Any], pause: float = 0.5) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (answer := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return answer


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def cgroup(pid: int) -> Path:
    return Path("/sys/fs/cgroup" + Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::"))


def counter(file: Path, name: str) -> int:
    return int(dict(line.split() for line in file.read_text().splitlines())[name])


def show(terminal: Object) -> Object:
    return berth("terminal", "show", terminal["id"])


def screen(terminal: Object) -> str:
    return "\n".join(berth("terminal", "read", terminal["id"])["lines"])


def wait(terminal: Object, condition: str) -> Object:
    try:
        return berth("terminal", "wait", terminal["id"], "--for", condition, "--timeout", f"{PATIENCE}s")
    except AssertionError as error:
        raise AssertionError(f"the terminal shows:\n{screen(terminal)}") from error


def enter(terminal: Object, line: str) -> None:
    berth("terminal", "send", terminal["id"], "--text", line, "--enter")


def shell(*flags: str) -> Object:
    terminal = berth("terminal", "create", "--cols", "200", *flags, "--", "bash", "--norc")
    return wait(terminal, "text:bash-")


def assert_responds(terminal: Object) -> None:
    """The same shell under the same worker runs what is typed."""
    word = os.urandom(4).hex()
    enter(terminal, f"echo {word}-$$")
    now = wait(terminal, f"text:{word}-{terminal['pid']}")
    assert (now["pid"], now["workerPid"]) == (terminal["pid"], terminal["workerPid"]), now


def shell_with_strays() -> tuple[Object, set[int]]:
    """A shell and all its processes, one of which has shed its parent, session and environment."""
    terminal = shell()
    enter(terminal, "(setsid env -i sh -c 'trap \"\" HUP TERM; echo stray-$$; exec sleep 3000' &); sleep 3000 &")
    wait(terminal, r"text:stray-\d")
    pids = {int(pid) for pid in (cgroup(terminal["pid"]) / "cgroup.procs").read_text().split()}
    assert len(pids) == 3, pids
    return terminal, pids


def assert_killed_worker_leaves_nothing() -> None:
    terminal, pids = shell_with_strays()
    folder = cgroup(terminal["pid"]).parent
    os.kill(terminal["workerPid"], 9)
    assert wait(terminal, "exit")["exit"]["cause"] == "lost"
    until("its processes to end", lambda: not any(map(is_alive, pids)))
    until("its cgroup to go", lambda: not folder.exists())
    ok("a killed worker's tree is gone, with a stray that only its cgroup could name")


def assert_close_leaves_nothing() -> None:
    terminal, pids = shell_with_strays()
    folder = cgroup(terminal["pid"]).parent
    berth("terminal", "close", terminal["id"])
    assert not any(map(is_alive, pids))
    until("its cgroup to go", lambda: not folder.exists())


def remove_service() -> None:
    berth("stop", "--all")
    assert berth("service", "uninstall")["removed"]
