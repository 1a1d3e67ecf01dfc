"""`vevo2 batch`: many tasks from a manifest or a folder, here or on Ray."""
