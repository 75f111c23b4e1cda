"""Defaults that the command line and the functions share. Light to import, so that `--help` stays quick."""

ATTACK = "multiscale"
KNOWN = 4
TOP = 10
SAMPLE = 2_000
DEMO_PEOPLE = 2_000
