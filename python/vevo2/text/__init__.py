"""From the user's text to token ids."""
