"""Taking runs from the queue and executing them."""
