"""The `vevo2` command. It imports what is heavy only when a command runs."""
