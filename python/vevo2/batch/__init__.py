"""`vevo2 batch`: many jobs from a manifest or a folder, here or on Ray."""
