"""Plan and install the environment of a TVM that is built from source."""
