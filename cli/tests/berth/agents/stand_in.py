#!/usr/bin/env python3
"""Stands in for a coding agent: slow to start, takes pastes, and runs the hooks in its settings."""

import json
import os
import re
import subprocess
import time
import tty
from pathlib import Path

HOOKS = json.loads(Path(os.environ["HOOKS"]).read_text())["hooks"]


def fire(event: str, subject: str = "", **fields: str) -> None:
    for group in HOOKS.get(event, []):
        if re.fullmatch(group.get("matcher", ".*"), subject):
            for hook in group["hooks"]:
                given = json.dumps({"hook_event_name": event, **fields}).encode()
                done = subprocess.run(hook["command"], shell=True, input=given, capture_output=True)
                # An agent takes a hook's output and status for decisions.
                assert (done.returncode, done.stdout) == (0, b""), done


def read_until(end: bytes) -> bytes:
    typed = b""
    while not typed.endswith(end):
        typed += os.read(0, 1) or exit()
    return typed


def work(prompt: str) -> str:
    if "commit" in prompt and "Fix" in prompt:
        print("Run git commit? (y/n)\r")
        fire("PermissionRequest", "Bash", tool_name="Bash")
        read_until(b"y")
        subprocess.run("echo fixed > a; git -c user.name=T -c user.email=t@t commit -qam Fix", shell=True, check=True)
        fire("PostToolUse", "Bash", tool_name="Bash")
        return "Fixed"
    if "Write" in prompt:
        Path("NOTES.md").write_text("src/b\n")
        return "The list is in NOTES.md"
    return "It looks right"


time.sleep(0.3)
tty.setraw(0)  # Discards what was typed ahead.
print("\x1b[?2004h> ", end="", flush=True)
while True:
    pasted = re.fullmatch(rb"\x1b\[200~(.*)\x1b\[201~", read_until(b"\x1b[201~"), re.DOTALL)
    assert pasted
    print(pasted[1].decode(), end="\r\n", flush=True)
    read_until(b"\r")
    fire("UserPromptSubmit", prompt=pasted[1].decode())
    fire("Stop", last_assistant_message=work(pasted[1].decode()))
