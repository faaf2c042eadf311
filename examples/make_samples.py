"""Write the made-up files that the manual's guides work on. No existing file is changed."""

import argparse
import csv
import io
import random
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from email.message import EmailMessage
from pathlib import Path

START = datetime.fromisoformat("2024-03-01 09:00")
CHANGE, FAILURE, REPAIR = 4442, 4463, 5100  # Seconds after the start.

SHOP = {
    "shop/cart.py": '''\
from .prices import gross_price


class Cart:
    def __init__(self, country):
        self.country, self.items = country, []

    def total(self):
        """What the customer pays."""
        return sum(gross_price(item.net, self.country) for item in self.items)
''',
    "shop/prices.py": '''\
VAT = {"DE": 0.19, "FR": 0.20}


def gross_price(net, country):
    """Add value-added tax to a net price."""
    return round(net * (1 + VAT[country]), 2)  # TODO: use Decimal
''',
    "shop/payments.py": '''\
from .prices import gross_price

MAX_ATTEMPTS = 3


def charge_card(gateway, cart):
    """Charge the customer, and retry if the gateway times out."""
    for _ in range(MAX_ATTEMPTS):
        try:
            return gateway.charge(cart.total())
        except TimeoutError:
            continue  # TODO: wait between attempts
    raise RuntimeError("The payment failed.")


def refund(gateway, item, country):
    # The gross_price may have changed since the sale.
    return gateway.credit(gross_price(item.net, country))
''',
    "shop/.env": "GATEWAY_PASSWORD=not-a-real-one\n",
}

LEASE = [
    ["Office lease", "Harbour Estates lets the third floor of 12 Quay Street to Acme."],
    ["Rent", "The rent is 4,200 euros a month. A late payment costs 2% of the rent."],
    ["Termination", "Either party may end the lease with six months of written notice."],
]
HANDBOOK = """\
# Office handbook

## Visitors

Sign visitors in at the front desk.

## Parking

The lease includes four parking spaces. Book one a day ahead.
"""
COMPLAINTS = [
    "I was charged twice for order {}.",
    "Please refund order {}.",
    "The parcel for order {} has not arrived.",
    "I cannot log in to see order {}.",
]


def stamp(second: int) -> str:
    """The time so many seconds after the start."""
    return str(START + timedelta(seconds=second))


def api_log(chance: random.Random) -> Iterator[str]:
    """Two hours of requests, many of which fail for ten minutes."""
    for number in range(36_000):
        second, path = number // 5, chance.choice(["/cart", "/orders", "/search"])
        if FAILURE <= second < REPAIR and path == "/orders":
            yield f"{stamp(second)} ERROR no database connection path={path} ms=5000\n"
        else:
            yield f"{stamp(second)} INFO request served path={path} ms={chance.randint(5, 90)}\n"


def database_log() -> Iterator[str]:
    """The same two hours, with the change that caused the failures."""
    for second in range(7200):
        if second % 30 == 0:
            yield f"{stamp(second)} INFO checkpoint complete\n"
        if second == CHANGE:
            yield f"{stamp(second)} INFO config reloaded: max_connections=5\n"


def pdf(pages: Sequence[Sequence[str]]) -> bytes:
    """A PDF with a heading and a sentence on each page."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 595 842]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for heading, sentence in pages:
        drawing = f"BT /F 18 Tf 72 760 Td ({heading}) Tj /F 11 Tf 0 -36 Td ({sentence}) Tj ET"
        parts = f"/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R"
        objects.append(f"<</Type/Page/Parent 2 0 R{parts}>>")
        objects.append(f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream")
    body, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + index + trailer).encode()


def mail() -> bytes:
    """A message whose attachment changes the lease."""
    message = EmailMessage()
    message["From"], message["To"] = "agent@harbour.example", "office@acme.example"
    message["Subject"] = "Amendment"
    message.set_content("The signed amendment is attached.")
    amendment = pdf([["Amendment", "From 1 July 2024 the rent is 4,450 euros a month."]])
    message.add_attachment(amendment, "application", "pdf", filename="amendment.pdf")
    return bytes(message)


def table(header: str, rows: Iterable[Sequence[object]]) -> str:
    """Rows as CSV."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header.split(), *rows])
    return text.getvalue()


def tables(chance: random.Random) -> dict[str, str]:
    """Orders with a row of totals, their customers, tickets, and refunds with unclear dates."""
    amounts = [chance.randint(500, 150_000) for _ in range(2000)]
    orders = [
        (1001 + n, date(2024, 1, 1) + timedelta(n // 22), chance.randint(1, 50), f"${a / 100:,.2f}")
        for n, a in enumerate(amounts)
    ]
    total = ("Total", "", "", f"${sum(amounts) / 100:,.2f}")
    customers = [(n, chance.choice(["north", "south", "west"])) for n in range(1, 51)]
    tickets = [
        (chance.choice(["free", "pro"]), chance.choice(COMPLAINTS).format(order[0]))
        for order in orders[:300]
    ]
    refunds = [(1004, "01/02/2024", 20), (1017, "03/02/2024", 35), (1130, "02/03/2024", 12)]
    return {
        "orders.csv": table("order_id day customer amount", [*orders, total]),
        "customers.csv": table("customer region", customers),
        "tickets.csv": table("plan body", tickets),
        "refunds.csv": table("order_id day amount", refunds),
    }


def main() -> None:
    """Write the files."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, chance = parser.parse_args().folder, random.Random(0)
    files: dict[str, str | bytes] = {
        "logs/api.log": "".join(api_log(chance)),
        "logs/db.log": "".join(database_log()),
        "office/lease.pdf": pdf(LEASE),
        "office/handbook.md": HANDBOOK,
        "office/landlord.eml": mail(),
        **SHOP,
        **tables(chance),
    }
    for name, content in files.items():
        if not (path := folder / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)


if __name__ == "__main__":
    main()
