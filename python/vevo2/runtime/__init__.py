"""Devices, their threads, and the state of one running request."""
