"""The two runtimes that build and run environments, Docker and local, behind one interface."""
