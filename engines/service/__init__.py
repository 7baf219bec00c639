"""The HTTP protocol of the NavGPT-3 authors: its messages, a server and a client."""
