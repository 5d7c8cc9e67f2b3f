"""An agent that reads its calls as JSON lines, and prints what came of them.

Its tools are fakes: they only print that they ran.
"""

import json
import sys

import spanwarden


def report(**what):
    print(json.dumps(what), flush=True)


@spanwarden.tool
def read_file(path):
    report(ran="read_file", path=path)
    return f"the text of {path}"


@spanwarden.tool
def edit_file(path, old_string, new_string):
    report(ran="edit_file", path=path, new_string=new_string)
    return "edited"


spanwarden.setup(sys.argv[1])
try:
    with spanwarden.run(sys.argv[1], task="Fix the lint warning in reports.py") as run:
        for line in sys.stdin:
            call = json.loads(line)
            spanwarden.reasoning(call.pop("reasoning"))
            report(told={"read_file": read_file, "edit_file": edit_file}[call.pop("tool")](**call))
        run.finish("Done")
except spanwarden.RunStopped:
    report(stopped=True)
