"""Running the examples in a page of the manual."""

import os
import re
import subprocess
import sys
from pathlib import Path


def examples_in(page, language):
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    blocks = re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)
    assert blocks
    return blocks


def run_example(code, language, folder):
    program = ["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}
    subprocess.run([*program, "-c", code], check=True, cwd=folder, env=environment)
