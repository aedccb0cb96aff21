"""The bisect algorithm, which takes a history and a callback that runs probes, and does no I/O.

Start reading at `find.py`. Every decision depends only on the evidence so far, so a search that is
given the evidence of an interrupted search continues where that search stopped.

A ref is a commit or a version. A line is a path of adjacent refs from the good end to the bad end.
The bracket is the part of a line that is still known to contain the change. A ref's library is its
compiled C++, as opposed to its Python package.
"""
