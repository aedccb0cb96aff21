"""Runs a case's script inside an environment, and tells lab what happened.

It reads one JSON request to a line and answers in JSON lines: {"output": ...} while the script
runs, then {"end": ...}. It ends when its input does, so a killed lab leaves no script running.
Everything here runs on Python 3.5 and later, with nothing but the standard library.
"""

import json
import os
import signal
import sys

import lab_facts
import lab_hooks
import lab_script
import lab_supervisor
import lab_work

# Beyond a run's own time, nothing waits longer than this for a lab that is frozen or cut off.
_PATIENCE = 3600


def serve():
    """Returns only in a forked child, with what it is to run."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a preloaded module prints is no answer.

    def answer(**message):
        answers.write(json.dumps(message) + "\n")
        answers.flush()

    lab_supervisor.take_charge()
    lab_hooks.install()
    facts = None
    signal.alarm(_PATIENCE)
    for line in sys.stdin.buffer:
        request = json.loads(line.decode())
        signal.alarm(int(min(request["seconds"], 1e8)) + _PATIENCE)
        if request["gpu"]:
            gpu = lab_facts.gpu()
            answer(gpu=gpu)
            if "error" in gpu:
                break
        lab_work.reset(request)
        before = lab_work.stamps() if request["keep"] else {}
        lab_script.preload(request["preload"])
        run = lab_supervisor.Run(request, answer)
        if run.is_child:
            answers.close()
            return request, run.reports
        facts = facts or lab_facts.installed()  # while the script starts, so that it costs no time
        end = run.watch()
        end.update(facts=facts, files=lab_work.collect(request["collect"]))
        if request["keep"]:
            lab_work.send_written(before, answer)
        answer(end=end)
        if request["last"]:
            break
    os._exit(0)


# The child leaves through the interpreter's own exit, where some crashes happen.
lab_script.run(*serve())
