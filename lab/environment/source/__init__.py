"""TVM built from source: from a commit and its pins to a plan, and to layers."""
