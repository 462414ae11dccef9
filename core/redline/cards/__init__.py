"""Chef's Hat: the engine, its players, and matches between them."""
