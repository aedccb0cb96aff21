"""Runs a case's script inside an environment, and tells lab what happened.

It reads one JSON request to a line and answers in JSON lines: {"output": ...} while the script
runs, then {"end": ...}. It ends when its input does, so a killed lab leaves no script running.
Everything here runs on Python 3.5 and later, with nothing but the standard library.
"""

import base64
import json
import os
import shutil
import sys

import lab_facts
import lab_script
import lab_supervisor


def reset_work_folder(replacements):
    """A fresh copy of the case, with some files replaced."""
    work, case = os.environ["LAB_WORK"], os.path.join(os.environ["LAB_INPUT"], "case")
    for name in os.listdir(work):
        path = os.path.join(work, name)
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path, ignore_errors=True)
        else:
            os.remove(path)
    for folder, _, names in os.walk(case):
        target = os.path.join(work, os.path.relpath(folder, case))
        os.makedirs(target, exist_ok=True)
        for name in names:
            shutil.copy(os.path.join(folder, name), target)
    for name, content in replacements.items():
        os.makedirs(os.path.join(work, os.path.dirname(name)), exist_ok=True)
        with open(os.path.join(work, name), "wb") as file:
            file.write(base64.b64decode(content))
    os.chdir(work)


def collect(names):
    found = {}
    for name in filter(os.path.isfile, names):
        with open(name, "rb") as file:
            found[name] = base64.b64encode(file.read(256 << 20)).decode()
    return found


def serve():
    """Returns only in a forked child, with what it is to run."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a preloaded module prints is no answer.

    def answer(**message):
        answers.write(json.dumps(message) + "\n")
        answers.flush()

    lab_supervisor.take_charge()
    facts = None
    for line in sys.stdin.buffer:
        request = json.loads(line.decode())
        if request["gpu"]:
            gpu = lab_facts.gpu()
            answer(gpu=gpu)
            if "error" in gpu:
                break
        reset_work_folder(request["files"])
        lab_script.preload(request["preload"])
        run = lab_supervisor.Run(request, answer)
        if run.is_child:
            answers.close()
            return request, run.reports
        facts = facts or lab_facts.installed()  # while the script starts, so that it costs no time
        end = run.watch()
        end.update(facts=facts, files=collect(request["collect"]))
        answer(end=end)
        if request["last"]:
            break
    os._exit(0)


# The child leaves through the interpreter's own exit, where some crashes happen.
lab_script.run(*serve())
