#!/usr/bin/python3
"""Runs public benchmark programs inside and outside the sandbox, and reports each difference.

    sudo PYTHONPATH=tests/support build/snipd -- tests/languages/corpus.py FOLDER

FOLDER holds HumanEval.jsonl.gz (openai/human-eval) and humaneval_js.jsonl.gz (HumanEval-X). The
programs also run unconfined, so use only a copy that you trust.
"""

import argparse
import gzip
import json
import os
import re
import sys
from pathlib import Path

from bare import outcome, run_bare
from harness import Connection

LANGUAGES = {"HumanEval.jsonl.gz": "python", "humaneval_js.jsonl.gz": "javascript"}
# Some tests draw their inputs at random. Both sides get the same draws.
SEEDS = {
    "python": "import random; random.seed(1)\n",
    "javascript": "Math.random = (n => () => (n = n * 48271 % 2147483647) / 2147483647)(1);\n",
}


def programs(folder):
    for name, language in LANGUAGES.items():
        with gzip.open(folder / name, "rt") as lines:
            for task in map(json.loads, lines):
                code = f"{task['prompt']}{task['canonical_solution']}\n{task['test']}\n"
                if language == "python":
                    code += f"check({task['entry_point']})\n"
                if "random" in code:
                    code = SEEDS[language] + code
                yield task["task_id"], language, code


def comparable(result):
    """node's own frames differ with the way in which the snippet was started."""
    return {**result, "stderr": re.sub(r"\n +at .*node:.*?( \{)?(?=\n)", r"\1", result["stderr"])}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    count = differences = failures = 0
    with Connection(os.environ.get("SNIP_SOCKET", "/run/snipd/snipd.sock"), os.getuid()) as daemon:
        for name, language, code in programs(folder):
            daemon.send(language=language, code=code)
            outside = comparable(run_bare(language, code))
            reply = daemon.read()
            inside = reply if "error" in reply else comparable(outcome(reply))
            count += 1
            failures += outside["exit_code"] != 0
            if inside != outside:
                differences += 1
                print(f"{name}\n  outside: {outside}\n  inside:  {inside}")
    print(f"{count} programs, {differences} differ; {failures} fail outside")
    return differences > 0


if __name__ == "__main__":
    sys.exit(main())
