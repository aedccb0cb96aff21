"""Everything that is specific to TVM: its source layout, versions, toolchains and quirks."""
