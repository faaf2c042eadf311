"""Builders of PDFs with text at given places, and of scans."""

import io
import zlib

import pypdfium2

FONTS = (
    "/F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    "/B<</Type/Font/Subtype/Type1/BaseFont/Helvetica-Bold>>"
)


def at(x, y, text, size=10, font="F"):
    """Lines of text, single spaced, of which the first is `y` points from the top."""
    shown = "".join(f"({line}) Tj T* " for line in text.split("\n"))
    return f"BT /{font} {size} Tf {1.2 * size} TL {x} {792 - y} Td {shown}ET "


def grid(rows, columns, y=100, pitch=14):
    return "".join(
        at(x, y + number * pitch, cell)
        for number, row in enumerate(rows)
        for x, cell in zip(columns, row, strict=True)
        if cell
    )


def stream(data, keys=""):
    return f"<<{keys}/Length {len(data)}>>\nstream\n{data}\nendstream"


def cid_font(name, encoding, ordering):
    """A font of two-byte codes that the file does not include."""
    return (
        f"<</Type/Font/Subtype/Type0/BaseFont/{name}/Encoding/{encoding}/DescendantFonts[<<"
        f"/Type/Font/Subtype/CIDFontType2/BaseFont/{name}/DW 1000/CIDSystemInfo<</Registry(Adobe)"
        f"/Ordering({ordering})/Supplement 2>>/FontDescriptor<</FontName/{name}/Flags 32"
        "/FontBBox[0 -145 1000 859]/Ascent 859/Descent -141>>>>]>>"
    )


def document(*pages, fonts="", root="", page="", objects=(), picture=None):
    """A PDF with those content streams. `objects` are numbered from 3, and the pages follow them.

    `/P Do` draws the grey image `picture`.
    """
    bodies, images = ["", "", *objects], ""
    if picture:
        keys = f"/Subtype/Image/Width {picture.width}/Height {picture.height}/BitsPerComponent 8"
        data = zlib.compress(picture.tobytes()).decode("latin-1")
        bodies.append(stream(data, f"{keys}/ColorSpace/DeviceGray/Filter/FlateDecode"))
        images = f"/XObject<</P {len(bodies)} 0 R>>"
    kids = " ".join(f"{len(bodies) + 1 + 2 * index} 0 R" for index in range(len(pages)))
    for content in pages:
        bodies += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(bodies) + 2} 0 R"
            f"/Resources<</Font<<{FONTS}{fonts}>>{images}>>{page}>>",
            stream(content),
        ]
    bodies[0] = f"<</Type/Catalog/Pages 2 0 R{root}>>"
    bodies[1] = f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"
    text, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, body in enumerate(bodies, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    size = len(bodies) + 1
    end = f"xref\n0 {size}\n{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF"
    return (text + end).encode("latin-1")


WHOLE_PAGE = "q 612 0 0 792 0 0 cm /P Do Q "


def scan(content, width=612, height=792):
    """A grey picture of the top left of a page with that content."""
    with pypdfium2.PdfDocument(document(content)) as source:
        image = source[0].render(2, crop=(0, 792 - height, 612 - width, 0))
        return image.to_pil().convert("L")


def encoded(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def with_unicode_map(content, target, **options):
    """A PDF that draws rightly with the font /X, whose letters say that they are `target(code)`."""
    pairs = "".join(f"<{code:02x}> <{target(code):04x}>\n" for code in range(32, 127))
    table = (
        "begincmap 1 begincodespacerange <00> <ff> endcodespacerange\n"
        f"95 beginbfchar\n{pairs}endbfchar endcmap"
    )
    font = "/X<</Type/Font/Subtype/Type1/BaseFont/Helvetica/ToUnicode 3 0 R>>"
    return document(content, fonts=font, objects=[stream(table)], **options)
