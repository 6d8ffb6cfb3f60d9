"""Stands in for a coding agent that the example in docs/agent-profiles.md describes."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import tty

FOCUS_REPORT = re.compile(r"\x1b\[([IO])")


def hook(kind, **event):
    given = json.dumps({"session_id": "s1", **event}).encode()
    command = [os.environ["BERTH_PROGRAM"], "agent", "hook", kind]
    done = subprocess.run(command, input=given, capture_output=True, check=True)
    # An agent takes a hook's output for a decision.
    assert done.stdout == b""


def read_keys():
    """What is typed next. A line break inside a paste is no Enter."""
    typed = os.read(0, 4096)
    while typed.count(b"\x1b[200~") > typed.count(b"\x1b[201~"):
        typed += os.read(0, 4096)
    paste = re.compile(r"\x1b\[200~(.*?)\x1b\[201~", re.DOTALL)
    return paste.sub(lambda found: found[1].replace("\r", "\n"), typed.decode())


def log(line):
    with open(os.path.expanduser("~/log"), "a") as file:
        print(line, file=file)


def leave(*_):
    if os.path.exists(os.path.expanduser("~/clears")):
        os.write(1, b"\x1b[2J\x1b[3J")
    os._exit(1)


signal.signal(signal.SIGHUP, leave)
signal.signal(signal.SIGTERM, leave)
log(" ".join(["run", *sys.argv[1:]]))
tty.setraw(0)
print("\x1b[?2004h\x1b[?1004h", end="")
if "--continue" in sys.argv:
    print("acme> ", end="", flush=True)
    while os.path.exists(os.path.expanduser("~/loading")):
        time.sleep(0.02)
    print("\r\x1b[KWelcome back\r")
draft = ""
has_focus = True
while True:
    shown = "[Pasted text]" if "\n" in draft else draft
    # Without the focus its cursor is not in the input box, as with Gemini CLI.
    print(f"\r\x1b[Kacme> {shown}", end="" if has_focus else "\r", flush=True)
    keys = read_keys()
    for report in FOCUS_REPORT.findall(keys):
        has_focus = report == "I"
    for key in FOCUS_REPORT.sub("", keys):
        if key == "\x04":
            sys.exit()
        elif key == "\x15":
            draft = ""
        elif key != "\r":
            draft += key
        else:
            print("\r\nThinking…", end="", flush=True)
            log(draft)
            hook("working")
            hook("idle", last_assistant_message=f"Done: {draft}")
            draft = ""
