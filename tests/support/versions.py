"""For bisects of TVM's wheels."""

ENDS = ("--good", "0.25.0", "--bad", "0.27.0")
HASTY = ("--confidence", "0.5")
# Scripts that only ask for TVM's version start several times faster than those that import it.
VERSION = (
    'from importlib.metadata import version\nminor = int(version("apache-tvm").split(".")[1])\n'
)


def pair(answer):
    return answer["before"]["version"], answer["after"]["version"]
