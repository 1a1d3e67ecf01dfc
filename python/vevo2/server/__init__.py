"""`vevo2 serve`: OpenAI's speech protocol, uploads for the other tasks, and a page."""
