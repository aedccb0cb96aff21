"""What a report says: its versions, its script and its failure."""
