"""A voice and its file, and the library of named voices."""
