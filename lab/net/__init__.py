"""Access the network: the user's mirror settings, verified downloads and package indexes."""
