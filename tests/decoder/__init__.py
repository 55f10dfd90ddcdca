"""A second decoder of weightmill archives. See README.md."""
