"""Runs one trial inside a sandbox, and prints its samples as JSON: trial.py SEED MODULE FUNCTION [NUMBER...]"""

import importlib
import json
import random
import sys

seed, module, function, *numbers = sys.argv[1:]
random.seed(seed)
print(json.dumps(getattr(importlib.import_module(module), function)(*map(int, numbers))))
