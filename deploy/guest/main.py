"""Runs the checks that its arguments name, each as MODULE.FUNCTION."""

import importlib
import os
import sys

assert os.getuid() != 0, "the checks are an ordinary user's"
for name in sys.argv[1:]:
    module, function = name.split(".")
    getattr(importlib.import_module(module), function)()
