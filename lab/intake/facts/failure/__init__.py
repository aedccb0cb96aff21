"""The signature of the failure that a report describes. It is a guess until it has reproduced."""
