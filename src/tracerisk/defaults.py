"""Defaults that the command line and the functions share. Light to import, so that `--help` stays quick."""

ATTACK = "multiscale"
KNOWN = 4
TOP = 10
POINTS = 2
CELL = "h3:12"
TIME_BIN = "1h"
SAMPLE = 2_000
DEMO_PEOPLE = 2_000
