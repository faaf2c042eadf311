"""How formats begin."""

ZIP = (b"PK\3\4", b"PK\5\6")
# Office files from before 2007, and encrypted ones since.
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
# Excel 2 to 4, and later workbooks that were saved without their container.
BARE_WORKBOOK = (b"\x09\0\4\0", b"\x09\2\6\0", b"\x09\4\6\0", b"\x09\x08\x08\0", b"\x09\x08\x10\0")
RTF = b"{\\rtf"
# The headers that programs put first. The loader then checks that the file is mail.
MAIL = tuple(
    start.encode()
    for start in (
        "From ,From:,Return-Path:,Return-path:,Received:,Received-SPF:,Delivered-To:,Envelope-to:,"
        "Authentication-Results:,ARC-,DKIM-,X-,MIME-Version:,Mime-Version:,Content-,Message-I,"
        "Date:,Subject:,To:,Reply-To:,Sender:,References:,In-Reply-To:,User-Agent:,Path:"
    ).split(",")
)
SQLITE = b"SQLite format 3\0"
CODECS = {
    "gzip": (b"\x1f\x8b\x08",),
    # Text can start with "BZh9", so the mark of the first block, or of an empty file, is included.
    "bzip2": tuple(b"BZh%d%s" % (n, m) for n in range(1, 10) for m in (b"1AY&SY", b"\x17rE8P")),
    "xz": (b"\xfd7zXZ\0",),
    "Zstandard": (b"\x28\xb5\x2f\xfd", b"P*M\x18"),
}
