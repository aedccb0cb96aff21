"""All that lab knows of TVM: its layout, versions, toolchains and quirks."""
