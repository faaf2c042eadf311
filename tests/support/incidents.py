"""Three hours of a shop's logs, in five files and five formats, with or without an incident.

The noise is the same for all: a load that swells and ebbs, steady errors, periodic jobs, counters
that only grow, harmless deploys and reloads, and some 150 lines that occur once or twice.
"""

import json
import math
import random
from collections import defaultdict
from datetime import datetime, timedelta

START, LENGTH = datetime(2024, 3, 1, 9), 3 * 3600
PATHS = ["/", "/cart", "/checkout", "/search?q=lamp", "/api/orders/{}", "/api/items/{}", "/login"]
USERS = "ana bo chen dara eli femi gus hana ivo jo kai lena milo nia omar pia quin rui sam".split()
VERBS = "rebuilt pruned skipped registered archived verified compacted renewed evicted".split()
THINGS = "search index,coupon table,session store,tax rules,image cache,sitemap,price list".split(
    ","
)
WHYS = ["on request", "after idle period", "for tenant review", "as scheduled", "", "ahead of time"]


class Shop:
    """`causes` are the texts of the lines that show the cause. Errors begin at `onset`."""

    def __init__(self, seed):
        self.dice, self.lines, self.causes = random.Random(seed), defaultdict(list), []
        self.onset = self.dice.uniform(0.6, 0.85) * LENGTH
        self.pool, self.leak_from, self.worker_until = (lambda at: 50), LENGTH, LENGTH

    def add(self, file, at, form, text):
        time = START + timedelta(seconds=at)
        line = form.format(time=time, ms=f"{time.microsecond // 1000:03}", text=text)
        self.lines[file].append((at, line))
        return line

    def api(self, at, level, text):
        thread = f"[http-{self.dice.randrange(1, 17)}]"
        return self.add(
            "api.log", at, "{time:%Y-%m-%d %H:%M:%S},{ms} {text}", f"{level:5} {thread} {text}"
        )

    def db(self, at, level, text):
        text = f"[{self.dice.randrange(2000, 9000)}] {level}:  {text}"
        return self.add("postgres.log", at, "{time:%Y-%m-%d %H:%M:%S}.{ms} UTC {text}", text)

    def host(self, at, program, text):
        text = f"shop1 {program}[{self.dice.randrange(300, 30000)}]: {text}"
        return self.add("syslog", at, "{time:%b} {time.day:2} {time:%H:%M:%S} {text}", text)

    def worker(self, at, level, msg, **fields):
        if at < self.worker_until:
            text = json.dumps({"level": level, "msg": msg} | fields)[1:]
            self.add("worker.jsonl", at, '{{"ts": "{time:%Y-%m-%dT%H:%M:%S}.{ms}Z", {text}', text)

    def access(self, at, status, path=None):
        path = (path or self.dice.choice(PATHS)).format(self.dice.randrange(99999))
        text = f'"GET {path} HTTP/1.1" {status} {self.dice.randrange(200, 9000)} "-" "Mozilla/5.0"'
        address = f"198.51.100.{self.dice.randrange(255)}"
        self.add("access.log", at, address + " - - [{time:%d/%b/%Y:%H:%M:%S} +0000] {text}", text)

    def times(self, gap, start=0, end=LENGTH):
        """Random times, about `gap` seconds apart, and closer when the load is high."""
        while (start := start + self.dice.expovariate(1.3 / gap)) < min(end, LENGTH):
            if self.dice.random() * 1.3 < 1 + 0.3 * math.sin(start / 1500):
                yield start

    def every(self, gap):
        first = self.dice.uniform(0, gap)
        return [first + n * gap for n in range(int((LENGTH - first) / gap) + 1)]

    def fail(self, text, gap=2, lasting=900, status=503):
        for at in self.times(gap, self.onset, self.onset + lasting):
            self.api(at, "ERROR", text.format(self.dice.randrange(1000, 9999)))
            self.access(at + 0.01, status, "/checkout")

    def traffic(self):
        pick, number = self.dice.choice, self.dice.randrange
        for at in self.times(1.2):
            self.access(at, self.dice.choices([200, 304, 404, 500], [900, 70, 28, 2])[0])
        for order, at in enumerate(self.times(3), 70_000):
            took = int(self.dice.lognormvariate(4, 0.6))
            self.api(
                at, "INFO", f"OrderService - order {order} placed by {pick(USERS)} in {took}ms"
            )
            self.worker(at + 1, "info", "job finished", job=f"{number(1 << 40):x}", ms=number(900))
        for at in self.times(5):
            self.api(at, "DEBUG", f"Cache - {pick(['hit', 'miss'])} for item:{number(9999)}")
        for at in self.times(90):
            self.api(at, "WARN", f"Payments - slow reply from provider: {number(900, 4000)}ms")
        for at in self.times(200):
            trace = "\njava.net.SocketException: Connection reset\n\tat shop.Mailer.send(Mailer.java:88)"
            self.api(at, "ERROR", f"Mailer - could not send receipt {number(9999)}{trace}")
        for at in self.times(300):
            self.db(at, "ERROR", 'duplicate key value violates unique constraint "carts_pkey"')
        for at in self.times(40):
            self.db(
                at, "LOG", f"duration: {number(200, 900)}.{number(999)} ms  statement: SELECT 1"
            )
        for at in self.times(400):
            self.worker(at, "warning", "job retried", attempt=number(1, 4))

    def routines(self):
        number = self.dice.randrange
        for at in self.every(10):
            size = self.pool(at)
            line = self.api(
                at, "INFO", f"Pool - stats max={size} active={number(1, 6)} wait={number(9)}ms"
            )
            self.causes += [line] * (size != 50)
        for at in self.every(30):
            leaked = max(0, at - self.leak_from) / max(1, self.onset - self.leak_from)
            used = min(2040, int(number(380, 520) + 1500 * leaked))
            line = self.api(
                at,
                "INFO",
                f"Runtime - heap used={used}MB threads={number(40, 48)} uptime={int(at) + 86400}s",
            )
            self.causes += [line] * (leaked > 0)
        for at in self.every(15):
            self.worker(at, "debug", "heartbeat", processed=int(at / 3) + 5000)
        for at in self.every(300):
            self.db(at, "LOG", "checkpoint starting: time")
            self.db(at + 20, "LOG", f"checkpoint complete: wrote {number(99, 999)} buffers")
            self.host(at + 7, "CRON", "(root) CMD (/usr/local/bin/collect-metrics)")
        for at in self.every(3600):
            for part in range(40):
                self.worker(at + part / 4, "info", "report part exported", part=part)
        for at in self.times(60):
            self.host(
                at, "sshd", f"Connection closed by 203.0.113.{number(255)} port {number(65000)}"
            )

    def oddities(self):
        pick, number = self.dice.choice, self.dice.randrange
        for at in self.times(75):
            text = f"{pick(VERBS)} {pick(THINGS)} {pick(WHYS)}".strip()
            if (draw := self.dice.random()) < 0.5:
                self.api(at, pick(["INFO"] * 5 + ["WARN"]), f"{pick(['Admin', 'Jobs'])} - {text}")
            elif draw < 0.8:
                self.host(at, pick(["systemd", "agent", "snapd"]), text.capitalize())
            else:
                self.worker(at, "info", text)
        for at in self.times(2500):
            self.api(at, "INFO", f"Flags - configuration reloaded, {number(30, 40)} flags")
        for service in ("mailer", "search", "thumbs"):
            self.deploy(self.dice.uniform(0.05, 0.5) * LENGTH, service)

    def deploy(self, at, service):
        image = f"shop/{service}:2.{self.dice.randrange(9)}.{self.dice.randrange(9)}"
        return [
            self.host(at, "dockerd", f"Pulled image {image}"),
            self.host(at + 4, "dockerd", f"Container {service} recreated from {image}"),
        ]

    def write(self, folder):
        self.traffic()
        self.routines()
        self.oddities()
        for file, lines in self.lines.items():
            (folder / file).write_text("".join(f"{line}\n" for _, line in sorted(lines)))
        return self


def quiet(shop):
    """Nothing goes wrong."""


def changed_value(shop):
    """The pool shrinks. Only a number in a line that comes every ten seconds says so."""
    changed = shop.onset - shop.dice.uniform(20, 120)
    shop.pool = lambda at: 50 if at < changed else 5
    shop.fail("OrderService - no connection available after {}ms")


def other_service(shop):
    """A statement in the database's log blocks the API."""
    at = shop.onset - shop.dice.uniform(10, 60)
    shop.causes.append(shop.db(at, "LOG", "statement: ALTER TABLE orders ADD COLUMN note text"))
    shop.fail("OrderService - query cancelled after {}ms", lasting=400, status=504)


def slow_leak(shop):
    """The heap grows for over an hour."""
    shop.leak_from = shop.onset - shop.dice.uniform(4000, 6000)
    shop.fail(
        "Dispatcher - request {} aborted\njava.lang.OutOfMemoryError: GC overhead limit exceeded"
        "\n\tat shop.Cart.load(Cart.java:41)",
        gap=6,
        lasting=LENGTH,
        status=500,
    )


def silent_service(shop):
    """The worker stops without a word, and minutes later its queue is full."""
    shop.worker_until = shop.onset - shop.dice.uniform(120, 400)
    shop.fail("Queue - rejected task {}: capacity reached", gap=3, lasting=LENGTH)


def deploy(shop):
    """The fourth deploy of the day is bad."""
    shop.causes += shop.deploy(shop.onset - shop.dice.uniform(30, 150), "api")
    shop.fail(
        "Checkout - unhandled exception in request {}\njava.lang.NullPointerException: discount"
        "\n\tat shop.Checkout.total(Checkout.java:132)",
        gap=8,
        lasting=1500,
        status=500,
    )


INCIDENTS = [changed_value, other_service, slow_leak, silent_service, deploy]


def write(incident, seed, folder):
    """Write the logs into a folder, and give the lines that show the cause."""
    incident(shop := Shop(seed))
    shop.write(folder)
    if shop.worker_until < LENGTH:  # The last that was heard of it.
        return [line for at, line in shop.lines["worker.jsonl"] if at > shop.worker_until - 30]
    return shop.causes
