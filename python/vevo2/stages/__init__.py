"""One module for each network: its sizes, its tensors and its call into the engine."""
