"""Machine maintenance: check what lab needs (`lab doctor`) and free disk space (`lab prune`)."""
