"""One module for each task, and the table that declares them all."""
