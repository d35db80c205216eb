"""Running the examples of a page of the manual."""

import os
import re
import subprocess
import sys
from pathlib import Path

from matplotlib import pyplot

BLOCK = re.compile(r"^```(python|sh|output)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def is_printed(expected_line, printed):
    """Whether a line was printed, whatever its spacing. `...` stands for any text."""
    fragments = [
        re.escape(fragment.strip()) for fragment in " ".join(expected_line.split()).split("...")
    ]
    pattern = re.compile(".*".join(fragments))
    return not any(fragments) or any(pattern.fullmatch(" ".join(line.split())) for line in printed)


def run_examples(text, directory, monkeypatch, capfd, compare=True):
    """Run the `python` and `sh` blocks in order, in `directory`.

    Each line of an `output` block must be one that the block before it printed.
    """
    monkeypatch.chdir(directory)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names, printed = {}, []
    for language, code in BLOCK.findall(text):
        if language == "output":
            absent = [line for line in code.splitlines() if not is_printed(line, printed)]
            assert not (compare and absent), "\n".join(["absent:", *absent, "printed:", *printed])
            continue
        if language == "python":
            exec(compile(code, "example", "exec"), names)
        else:
            assert subprocess.run(["bash", "-euo", "pipefail", "-c", code]).returncode == 0, code
        printed = capfd.readouterr().out.splitlines()
    pyplot.close("all")
