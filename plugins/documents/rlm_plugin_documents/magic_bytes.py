"""How binary formats begin."""

ZIP = (b"PK\3\4", b"PK\5\6")
# Office files from before 2007, and encrypted ones since.
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
SQLITE = b"SQLite format 3\0"
CODECS = {
    "gzip": (b"\x1f\x8b\x08",),
    # Text can start with "BZh9", so the mark of the first block, or of an empty file, is included.
    "bzip2": tuple(b"BZh%d%s" % (n, m) for n in range(1, 10) for m in (b"1AY&SY", b"\x17rE8P")),
    "xz": (b"\xfd7zXZ\0",),
    "Zstandard": (b"\x28\xb5\x2f\xfd", b"P*M\x18"),
}
