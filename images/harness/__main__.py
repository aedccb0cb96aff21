"""Runs a case's script inside an environment, and reports to lab what happened.

The harness reads one JSON request per line and replies in JSON lines: {"output": ...} while the
script runs, then {"end": ...}. It exits when its input closes, so a killed lab leaves no script
running. Unless a request has preloaded modules, each run is as if in a new container: the harness
erases what the run left and starts again, or reports that the container is used up.

Everything here runs on Python 3.5 and later, using only the standard library.
"""

import json
import os
import signal
import sys

import lab_facts
import lab_hooks
import lab_script
import lab_supervisor
import lab_traces
import lab_work

# The harness waits at most this long, beyond a run's time limit, for a lab that has hung or is
# disconnected.
_MAX_WAIT_SECONDS = 3600


def serve():
    """Handle lab's requests, forking a child for each run.

    This returns only in a forked child, with the request to run and the pipes to report on.
    """
    to_lab = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Output from a preloaded module must not mix with the messages to lab.

    def send(**message):
        to_lab.write(json.dumps(message) + "\n")
        to_lab.flush()

    lab_supervisor.become_supervisor()
    lab_hooks.install()
    facts, has_preloaded = None, False
    signal.alarm(_MAX_WAIT_SECONDS)
    for line in sys.stdin.buffer:
        request = json.loads(line.decode())
        signal.alarm(int(min(request["seconds"], 1e8)) + _MAX_WAIT_SECONDS)
        if request["gpu"]:
            gpu = lab_facts.gpu()
            send(gpu=gpu)
            if "error" in gpu:
                break
        has_preloaded = has_preloaded or bool(request["preload"])
        starts_again = not (request["last"] or has_preloaded)
        traces = starts_again and lab_traces.Traces()
        lab_work.reset(request)
        before = lab_work.file_stamps() if request["keep"] else {}
        lab_script.preload(request["preload"])
        run = lab_supervisor.Run(request, send)
        if run.is_child:
            to_lab.close()
            return request, run.reports
        facts = facts or lab_facts.installed()  # This overlaps the script's start, so it is free.
        end = run.watch()
        end.update(facts=facts, files=lab_work.collect(request["collect"]))
        if request["keep"]:
            lab_work.send_written(before, send)
        end["used_up"] = starts_again and not traces.erase()
        send(end=end)
        if request["last"] or end["used_up"]:
            break
        if starts_again:
            # Forks of one process have the same addresses, and some of TVM's bugs depend on those.
            os.dup2(to_lab.fileno(), 1)
            os.execv(sys.executable, [sys.executable, sys.argv[0]])
    os._exit(0)


# The child goes through the interpreter's normal shutdown, because some crashes happen there.
lab_script.run(*serve())
