"""Each sensor's part of the graph: from its raw input to what controllers read."""
