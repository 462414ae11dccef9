"""Each controller's part of the graph: from what its sensor reads to the command."""
