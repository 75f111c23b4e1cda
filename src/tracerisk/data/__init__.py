"""Traces, and the ways in which they are divided: into shards, stays, periods, cells and linkage tasks."""
