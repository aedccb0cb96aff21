"""Find the commits that probably made a change, without compiling TVM.

`rank` orders a range's commits by the code that the script runs. `find` then tests the best few on
a TVM that is ready to run, by undoing or applying their Python. None of this proves anything: a
bisect only uses it to choose what to build first.
"""
