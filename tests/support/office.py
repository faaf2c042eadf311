"""Builders of documents and archives, and a way to see all that a load gave."""

import io
import tarfile
import zipfile

import docx
from docx.oxml import parse_xml

NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)


def load(ws, project, files, **arguments):
    """Load files as one folder. Gives each document's text, and each omission's reason."""
    for name, data in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(data.encode() if isinstance(data, str) else data)
    reply = ws.load("t", path=".", **arguments)
    sources = {match["source"] for match in ws.search("t", ".", limit=1000)["matches"]}
    texts = {source: ws.slice("t", source=source)["text"] for source in sources}
    return texts, {item["source"]: item["reason"] for item in reply["skipped"]}


def saved(document):
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def tarred(files):
    """A value is a file's bytes, or the type of a special member."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(data, tuple):
                entry.type, entry.linkname = data
                archive.addfile(entry)
            else:
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def pdf(*pages, page_extra="", root_extra="", trailer=""):
    """A PDF with those pages of ASCII text."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{root_extra}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for page in pages:
        shown = "".join(f"({line}) Tj T* " for line in page.splitlines())
        content = f"BT /F 12 Tf 14 TL 72 720 Td {shown}ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(objects) + 2} 0 R"
            f"/Resources<</Font<</F 3 0 R>>>>{page_extra}>>",
            f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
        ]
    text, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    size = len(objects) + 1
    return (
        f"{text}xref\n0 {size}\n{table}trailer\n<</Size {size}/Root 1 0 R{trailer}>>\n"
        f"startxref\n{len(text)}\n%%EOF\n"
    ).encode()


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(text):
    return f"<w:p>{run(text)}</w:p>"


def word(body, **parts):
    """A Word file with that XML as its body, and other parts, such as `footnotes`."""
    document = docx.Document()
    document.element.body[:] = parse_xml(f"<w:body {NAMESPACES}>{body}</w:body>")[:]
    files = unzipped(saved(document))
    for kind, xml in parts.items():
        if f"word/{kind}.xml" not in files:
            link = (
                f'<Relationship Id="{kind}" Target="{kind}.xml" Type="http://schemas.openxmlformats'
                f'.org/officeDocument/2006/relationships/{kind}"/></Relationships>'
            )
            listing = "word/_rels/document.xml.rels"
            files[listing] = files[listing].replace(b"</Relationships>", link.encode())
        files[f"word/{kind}.xml"] = f"<w:{kind} {NAMESPACES}>{xml}</w:{kind}>"
    return zipped(files)


def opendocument(kind, body, styles="", masters=""):
    """An OpenDocument file, such as a "text", with that XML as its body and its styles."""
    names = "office text style table drawing presentation".split()
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in names)
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f"<office:document-content {spaces}><office:body><office:{kind}>{body}"
            f"</office:{kind}></office:body></office:document-content>",
            "styles.xml": f"<office:document-styles {spaces}><office:styles>{styles}</office:styles>"
            f"<office:master-styles>{masters}</office:master-styles></office:document-styles>",
        }
    )
