"""Mechanisms that lower the risk, and what they cost in utility."""
