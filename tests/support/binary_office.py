"""Builders of the binary Office formats, each with only as much as a reader needs."""

from struct import pack

from support.office import zipped

FREE, END = 0xFFFFFFFF, 0xFFFFFFFE


def utf16(text):
    return text.encode("utf-16-le")


class Sectors:
    def __init__(self, size):
        self.size, self.data, self.table = size, b"", []

    def add(self, data):
        start, count = len(self.table), -(-len(data) // self.size)
        self.table += [*range(start + 1, start + count), END][:count]
        self.data += data.ljust(count * self.size, b"\0")
        return start if count else END

    def packed(self):
        table = self.table + [FREE] * (-len(self.table) % 128)
        return pack(f"<{len(table)}I", *table)


def compound_file(tree):
    """An OLE file. A value is a stream's bytes, or a dict for a storage."""
    large, small, entries = Sectors(512), Sectors(64), []

    def add(name, value, sibling):
        entries.append(entry := [name, 2, sibling, FREE, 0, 0])
        index = len(entries) - 1
        if isinstance(value, dict):
            entry[1] = 1
            for child in value.items():
                entry[3] = add(*child, entry[3])
        else:
            entry[4:] = (small if len(value) < 4096 else large).add(value), len(value)
        return index

    add("Root Entry", tree, FREE)
    entries[0][1], entries[0][4:] = 5, (large.add(small.data), len(small.data))
    mini = large.add(small.packed()), len(small.packed()) // 512
    directory = large.add(
        b"".join(
            pack("<64sHBB3I36xIQ", utf16(name), 2 * len(name) + 2, kind, 1, FREE, *rest)
            for name, kind, *rest in entries
        )
    )
    first, count = len(large.table), len(large.table) // 127 + 1
    large.table += [0xFFFFFFFD] * count
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + pack("<16x5H10x", 62, 3, 0xFFFE, 9, 6)
    header += pack(
        f"<{8 + count}I", count, directory, 0, 4096, *mini, END, 0, *range(first, first + count)
    )
    return header.ljust(512, b"\xff") + large.data + large.packed()


def doc(body, footnote="", comment="", header="", box=""):
    """A Word 97 file. The body is of texts, or (text, character sprms, paragraph sprms)."""
    runs = [(run, b"", b"") if isinstance(run, str) else run for run in body]
    text = "".join(run[0] for run in runs)
    stories = [text, footnote, header, "", comment, "", box, ""]
    runs += [(story, b"", b"") for story in stories[1:] if story]
    characters, paragraphs, offset, pages = [], [], 1024, b""
    stored = utf16("".join(stories)).ljust(1024, b"\0")
    for words, own, paragraph in runs:  # A page of each kind of formatting for each.
        span = pack("<2I", offset, offset := offset + 2 * len(words))
        characters.append(4 + len(pages) // 512)
        pages += (span + b"\x20").ljust(64, b"\0") + pack("<B446sB", len(own), own, 1)
        paragraphs.append(4 + len(pages) // 512)
        size = (len(paragraph) + 3) // 2
        pages += (span + b"\x20").ljust(65, b"\0") + pack("<B2x443sB", size, paragraph, 1)
    level = pack("<IB23xH", 4, 0, 2) + utf16("\0.")
    tables = {
        12: pack(f"<{4 * len(runs) + 4}x{len(runs)}I", *characters),
        13: pack(f"<{4 * len(runs) + 4}x{len(runs)}I", *paragraphs),
        15: pack("<IB39x14s", 1, 53, utf16("Symbol")),
        33: pack("<BI2I2xI2x", 2, 16, 0, sum(map(len, stories)), 1024),
        2: pack("<2I2x", text.find("\2") % 9999, 9999),
        3: pack("<2I", 0, len(footnote)),
        4: pack("<2I30x", text.find("\5") % 9999, 9999),
        5: pack("<2I", 0, len(comment)),
        11: pack("<32x2I", len(header), len(header)),
        36: pack("<H", 2) + utf16("Bo"),
        73: pack("<HI22xBx", 1, 7, 1) + level,
        74: pack("<II16x", 1, 7),
    }
    fib, table = bytearray(pack("<HH6xH", 0xA5EC, 0xC1, 0x200).ljust(1024, b"\0")), b""
    fib[0x4C:0x6C] = pack("<8I", *map(len, stories))
    for index, data in tables.items():
        fib[0x9A + 8 * index : 0xA2 + 8 * index] = pack("<2I", len(table), len(data))
        table += data
    return compound_file({"WordDocument": bytes(fib) + stored + pages, "1Table": table})


def record(kind, data, instance=0):
    """A record of PowerPoint's. A list is a container."""
    version, body = (15, b"".join(data)) if isinstance(data, list) else (0, data)
    return pack("<HHI", instance << 4 | version, kind, len(body)) + body


def shape(text, role=4, style=b"", anchor=None):
    atoms = [record(3999, pack("<I", role)), record(4000, utf16(text)), record(4001, style)]
    place = [record(0xF00F, pack("<4i", *anchor, 0, 0))] if anchor else []
    return record(0xF004, [*place, record(0xF00D, atoms)])


def ppt(*slides, notes=""):
    """A presentation. Each slide is a list of records, and the first has the notes."""
    objects = [
        record(1006, [record(1007, pack("<16xI", 0 if at else 9)), *shapes])
        for at, shapes in enumerate(slides)
    ]
    objects.append(record(1008, [shape(notes)]))
    entries = [record(1011, pack("<I8xI", key, 9)) for key in range(2, len(objects) + 2)]
    objects.insert(0, record(1000, [record(4080, entries[:-1]), record(4080, entries[-1:], 2)]))
    offsets = [sum(map(len, objects[:at])) for at in range(len(objects))]
    data = b"".join(objects)
    directory = record(6002, pack(f"<{len(offsets) + 1}I", len(offsets) << 20 | 1, *offsets))
    edit = record(4085, pack("<8x3I8x", 0, len(data), 1))
    user = pack("<16xI", len(data + directory))
    return compound_file({"PowerPoint Document": data + directory + edit, "Current User": user})


def properties(header=32, numbers=None, **values):
    """An Outlook item's streams, given such names as `p0037`."""
    fixed = b"".join(pack("<HH4xQ", 3, *item) for item in (numbers or {}).items())
    streams = {"__properties_version1.0": bytes(header) + fixed}
    for key, value in values.items():
        kind = {str: "001F", bytes: "0102", dict: "000D"}[type(value)]
        streams[f"__substg1.0_{key[1:]}{kind}"] = utf16(value) if kind == "001F" else value
    return streams


def wide(text):
    return pack("<I", len(text)) + utf16(text)


def xlsb(cells, formats=(), comment=""):
    """A binary workbook with one hidden sheet, given its records as (kind, data)."""

    def records(*items):
        return b"".join(
            (bytes([kind]) if kind < 128 else bytes([kind & 127 | 128, kind >> 7]))
            + bytes([len(data)])
            + data
            for kind, data in items
        )

    def links(**targets):
        each = (f'<Relationship Id="{k}" Type="x/{k}" Target="{v}"/>' for k, v in targets.items())
        return f"<Relationships>{''.join(each)}</Relationships>"

    codes = [(44, pack("<H", 164 + at) + wide(code)) for at, code in enumerate(formats)]
    styles = [(47, pack("<2H", 0, key)) for key in [0, *range(164, 164 + len(formats))]]
    return zipped(
        {
            "_rels/.rels": links(officeDocument="xl/workbook.bin"),
            "xl/workbook.bin": records((156, pack("<2I", 1, 1) + wide("sheet") + wide("Q1"))),
            "xl/_rels/workbook.bin.rels": links(
                sheet="s.bin", styles="f.bin", sharedStrings="t.bin"
            ),
            "xl/s.bin": records(*cells),
            "xl/_rels/s.bin.rels": links(comments="c.bin"),
            "xl/c.bin": records((635, pack("<5I", 0, 1, 1, 2, 2)), (637, b"\0" + wide(comment))),
            "xl/f.bin": records(*codes, (47, bytes(4)), (617, b""), *styles),
            "xl/t.bin": records((19, b"\0" + wide("shared"))),
        }
    )
