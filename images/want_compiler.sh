#!/bin/sh
# Takes the place of g++ and its companions in a toolchain that has no compiler.
[ -z "$LAB_COMPILER" ] || exec "$LAB_COMPILER/bin/${0##*/}" "$@"

# Signal the harness, which ends the run. Lab then installs the compiler, and starts the run again.
# The script may have changed any variable, so the harness is found among this process's ancestors.
# Where /proc hides it, it is the first ancestor that cannot be read.
PATH=/usr/bin:/bin
pid=$PPID
while status=$(cat "/proc/$pid/status" 2>/dev/null) && [ "$pid" -gt 1 ]; do
    case $status in Name:?lab-harness*) break ;; esac
    pid=$(echo "$status" | sed -n 's/^PPid:\t//p')
done
# Other programs ignore this signal.
[ "$pid" -gt 0 ] && kill -s URG "$pid" && sleep 60
echo "${0##*/} is not installed here. \`lab shell\` and \`lab build\` have it." >&2
exit 127
