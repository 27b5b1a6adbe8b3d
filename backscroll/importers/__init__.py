"""Brings conversations in from files, and takes them out again. See docs/importing.md.

An import reads top to bottom as: `sources` opens the files, a module of `formats` turns each into sessions,
`access` decides who may read them, and `sender` publishes them in batches, each session by the rules of `delivery`.
"""
