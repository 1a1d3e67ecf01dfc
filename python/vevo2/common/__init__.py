"""What every layer uses: array types, safe writing, lazy values and a request's report."""
