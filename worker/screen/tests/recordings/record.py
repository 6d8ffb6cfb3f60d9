#!/usr/bin/env python3
"""Records real programs on an 80x24 terminal, into the .raw files beside this script."""

import fcntl
import os
import pathlib
import pty
import select
import struct
import tempfile
import termios

SAMPLE = "".join(
    f'int value_{n}(void) {{ return {n}; }}\t/* 漢字 😀 e\u0301 {"wide " * (n % 7 * 4)}*/\n'
    for n in range(120)
)
BROKEN = "".join(f'int f{n}(int unused) {{ char *text = {n + 1}; }}\n' for n in range(12))
TMUX = """set -g default-command 'PS1="$ " sh'
set -g status-right ''
set -g automatic-rename off
set -g mouse on
"""

# Each program's command, and the keys that are typed whenever its output pauses.
PROGRAMS = {
    "vim": (
        "vim -u DEFAULTS -i NONE -n -c 'set number mouse=a' sample.c",
        ["\x06", "\x04", "5k", "\x19\x19", ":vsplit\r", "/return\r", "otyped 字\x1b", "Vjj", "d", ":qa!\r"],
    ),
    "less": ("less sample.c", [" ", "jjj", "kk", "/value_5\r", "n", "G", "b", "-S\r", "\x1bOC", "q"]),
    "top": ("exec top -d 1 -p $$", ["z", "x", "b", "t", "m", "q"]),
    "tmux": (
        "tmux -S socket -f tmux.conf new -s demo",
        ["head -40 sample.c\r", "\x02%", "seq 50\r", '\x02"', "ls --color\r", "\x02z", "\x02z"]
        + ["exit\r"] * 3,
    ),
    "build": ("gcc -Wall -Wextra -fdiagnostics-color -fdiagnostics-urls=always -c broken.c", []),
}


def record(command, keys, folder):
    pid, terminal = pty.fork()
    if pid == 0:
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        os.chdir(folder)
        env = {"TERM": "xterm-256color", "LANG": "C.UTF-8", "HOME": folder, "PATH": os.defpath}
        os.execve("/bin/sh", ["sh", "-c", command], env)
    output, keys = b"", list(keys)
    try:
        while True:
            if select.select([terminal], [], [], 0.6 if keys else 10)[0]:
                output += os.read(terminal, 65536)
            elif keys:
                os.write(terminal, keys.pop(0).encode())
            else:
                raise SystemExit(f"{command} did not exit")
    except OSError:  # The program has closed its terminal.
        os.waitpid(pid, 0)
    return output


with tempfile.TemporaryDirectory() as folder:
    for name, text in {"sample.c": SAMPLE, "broken.c": BROKEN, "tmux.conf": TMUX}.items():
        pathlib.Path(folder, name).write_text(text)
    for name, (command, keys) in PROGRAMS.items():
        pathlib.Path(__file__).with_name(f"{name}.raw").write_bytes(record(command, keys, folder))
