"""Takes raw bug reports to replies: imports each, runs it on the releases, and looks for causes."""
