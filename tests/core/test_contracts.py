"""Our own plugins pass the checks of `rlm_core.testing`, and each of its rules can fail."""

import itertools
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from support import fakes
from support.dask_cluster import Cluster
from support.releases import OLLAMA, Releases, archive, script
from support.vendors import FAKES, KEY

from rlm_core import (
    RLM,
    Action,
    Endpoint,
    Hits,
    InputError,
    Lines,
    Model,
    ModelError,
    ProviderError,
    Ranking,
    RateLimitError,
    RefusalError,
    Reply,
    SetupError,
    Span,
    UnavailableError,
    Usage,
    Workspace,
    count_tokens,
    numbered,
    testing,
)
from rlm_core.testing import (
    BrokenRuleError,
    JsonServer,
    Scripted,
    check_chunker,
    check_filter,
    check_installer,
    check_provider,
    check_transform,
)

# Sizes so small that short texts are cut, and the options that a component requires.
CHUNKERS = {
    "regex": [{"pattern": "^#|a"}, {"pattern": "", "size": 3, "overlap": 1}],
    "documents": [{}],
    "markdown": [{}, {"size": 3}, {"size": 8, "pack": True}],
} | {
    name: [{}, {"size": 1}, {"size": 3, "overlap": 1}]
    for name in ("lines", "chars", "paragraphs", "records", "tokens")
}
FILTERS = {
    "regex": [{}, {"ignore_case": True}],
    "bm25": [{}, {"unit": "passages", "top": 2}],
    "semantic": [],  # It needs a model, and is checked with its plugin.
}
QUERIES = {
    "regex": ["^", "$", r"\w$"],
    "path": ["*", "*.md"],
    "lines": ["1-", "3,2"],
    "time": ["2024-03-01..", "10:30..11:30"],
}
TRANSFORMS = {
    "dedupe": [{}, {"count": True, "ignore_case": True}],
    "sort": [{}, {"reverse": True, "by_line": True}, {"key": "a", "numeric": True}],
    "extract": [{"pattern": r"\w+"}],
    "replace": [{"pattern": "a|$", "replacement": "x\ny"}],
    "select": [{"fields": ["a"]}],
    "redact": [{"emails": True, "ips": True}],
}


def registered(kind, options=None, otherwise=({},)):
    """A case for each installed component of a kind, with each of its sets of options."""
    with Workspace() as workspace:
        components = workspace.runtime.registry.all(kind).values()
    cases = [
        pytest.param(component, chosen, id=f"{component.name}-{number}")
        for component in components
        for number, chosen in enumerate((options or {}).get(component.name, otherwise))
    ]
    return pytest.mark.parametrize(("component", "options"), cases)


@registered("chunkers", CHUNKERS, [{}, {"size": 3}])
def test_our_chunkers(component, options):
    check_chunker(component.function, options)


@registered("filters", FILTERS)
def test_our_filters(component, options):
    check_filter(component.function, options, queries=QUERIES.get(component.name, ()), examples=40)


@registered("transforms", TRANSFORMS)
def test_our_transforms(component, options):
    check_transform(component.function, options)


@registered("providers", {"dask": []})
def test_our_providers(component, options):
    name = getattr(component.function, "alias_of", component.name)
    if name == "agent":  # It stands for the caller's agents, and makes no call itself.
        with pytest.raises(BrokenRuleError, match="only through a job"):
            check_provider(component.function)
    elif name == "command":
        echo = "import sys; print(len(sys.stdin.buffer.read()))"
        check_provider(component.function, {"run": [sys.executable, "-ISc", echo]}, examples=10)
    elif name == "mock":
        check_provider(component.function)
    else:
        with FAKES[name]() as vendor:
            key = {} if name == "ollama" else {"api_key": KEY}
            check_provider(component.function, {"url": vendor.url, **key}, server=vendor.http)


def test_our_provider_for_dask(ws, tmp_path):
    pytest.importorskip("distributed")
    with Cluster(tmp_path) as cluster:
        cluster.mend()
        cluster.respond(lambda prompt: "ok")
        provider = ws.runtime.registry.get("providers", "dask").function
        check_provider(provider, {"scheduler": cluster.address}, examples=10)


CLIENT_OPTIONS = [{}, {"scope": "project", "skill": True, "instructions": True}]
INSTALLERS = {
    "ollama": [],  # It has a test of its own.
    "embeddings": [],  # So has this.
    "claude-desktop": [{}],
    "claude-code": [*CLIENT_OPTIONS, {"skill": True, "instructions": True, "hook": True}],
}


@registered("installers", INSTALLERS, CLIENT_OPTIONS)
def test_our_installers(component, options):
    check_installer(component.function, options)


@pytest.mark.skipif(sys.platform == "win32", reason="The fake Ollama is a script")
def test_our_installer_of_ollama(ws, tmp_path, monkeypatch):
    for name in ("ARM_HOMEBREW", "INTEL_HOMEBREW", "APPLICATIONS"):
        monkeypatch.setattr(f"rlm_plugin_ollama_setup.host_info.{name}", tmp_path / name)

    def prepare(system):
        with socket.create_server(("127.0.0.1", 0)) as free:
            monkeypatch.setenv("OLLAMA_URL", f"http://127.0.0.1:{free.getsockname()[1]}")
        return replace(system, environment={**system.environment, "RLM_OLLAMA_RELEASES": site.url})

    linux, mac = "ollama-linux-amd64.tar.zst", "ollama-darwin.tgz"
    files = {linux: {"bin/ollama": script(OLLAMA)}, mac: {"ollama": script(OLLAMA)}}
    earlier = set(psutil.Process().children())
    try:
        with Releases() as site:
            site.publish({name: archive(name, content) for name, content in files.items()})
            installer = ws.runtime.registry.get("installers", "ollama").function
            check_installer(installer, prepare=prepare, examples=6)
    finally:
        for started in set(psutil.Process().children()) - earlier:
            started.kill()
    assert {path.rpartition("/")[2] for path in site.downloads} == {linux, mac}


def broken(rule, check, *arguments, **keywords):
    with pytest.raises(BrokenRuleError) as caught:
        check(*arguments, **keywords)
    assert rule in caught.value.rule, caught.value
    return str(caught.value)


def refusing(*_):
    raise InputError("Not for me.")


def test_a_failure_names_the_rule_and_a_minimal_input():
    def by_characters(document, /):
        yield Span(document.corpus, document.whole.start, document.whole.start + len(document.text))

    message = broken("cover", check_chunker, by_characters)
    assert message.startswith(
        "The chunker 'by_characters' broke the rule \"chunks cover the text\""
    )
    assert message.endswith("Input: {'a.txt': 'é'}")


def test_options_are_validated_as_in_a_call():
    with pytest.raises(InputError, match="valid names: size"):
        check_chunker(lambda document, size=1: [document.whole], {"sise": 2})


def test_the_authors_texts_reach_what_generated_ones_do_not():
    def chunker(document, /):
        return [] if "SCENE" in document.text else [document.whole]

    check_chunker(chunker)
    assert "{'a.txt': 'SCENE\\n'}" in broken("cover", check_chunker, chunker, texts=["SCENE\nx"])


COUNT = itertools.count()


@pytest.mark.parametrize(
    ("rule", "chunker"),
    [
        ("cover", lambda d: [line for line in d.whole.lines()][:-1]),  # noqa: C416
        ("cover", lambda d: [d.whole, *reversed(list(d.whole.lines()))]),
        ("cover", lambda d: [Span(d.corpus, 0, d.whole.end)]),
        ("cover", lambda d: [d.whole.head(50_000)]),
        ("cover", lambda d: [d.text]),
        ("same result", lambda d: [d.whole] * (1 + next(COUNT))),
        ("only rlm's errors", lambda d: [d.whole] if d.text[0] else []),
        ("only rlm's errors", lambda d: [d.whole] if d.corpus.data.count(b"\n") else []),
        ("some input", refusing),
    ],
)
def test_a_broken_chunker(rule, chunker):
    broken(rule, check_chunker, chunker)


def lines_of(corpus):
    return [line for document in corpus.documents() for line in document.whole.lines()]


def ranking(scored):
    def rank(corpus, query):
        lines = lines_of(corpus)
        return Ranking(len(lines), lambda n: scored(lines, n))

    return rank


@pytest.mark.parametrize(
    ("rule", "filter"),
    [
        ("in order", lambda c, q: lines_of(c)[::-1]),
        ("in order", lambda c, q: [Hits([line.start for line in lines_of(c)][::-1])]),
        ("in order", lambda c, q: [Hits([s.start, s.end]) for s in lines_of(c)]),
        ("in the text", lambda c, q: [Hits([len(c.data)])]),
        ("in the text", lambda c, q: [s._replace(end=s.start + 1) for s in lines_of(c)]),
        ("in the text", lambda c, q: c.whole.lines()),  # It takes no notice of a glob.
        ("same result", lambda c, q: lines_of(c)[: next(COUNT) % 2]),
        ("only rlm's errors", lambda c, q: lines_of(c)[: int(q)]),
        ("some input", lambda c, q: []),
        ("ranking", ranking(lambda lines, n: list(enumerate(lines))[:n])),
        ("ranking", ranking(lambda lines, n: [(1, line) for line in lines[1:n]])),
        ("ranking", ranking(lambda lines, n: [(1, line) for line in lines[-n:]])),
    ],
)
def test_a_broken_filter(rule, filter):
    broken(rule, check_filter, filter)


def renumbering(corpus, /):
    for lines in numbered(corpus):
        yield replace(lines, numbers=range(1, len(lines.texts) + 1))


def emptying(corpus, /):
    yield from numbered(corpus)
    corpus.entries.clear()


@pytest.mark.parametrize(
    ("rule", "transform"),
    [
        ("source's numbers", renumbering),
        ("input alone", emptying),
        ("yields Lines", lambda c: [d.text for d in c.documents()]),
        (
            "yields Lines",
            lambda c: [Lines(d, d.text.splitlines(), d.whole.numbers()) for d in c.documents()],
        ),
        ("same result", lambda c: [s.map(lambda _: str(next(COUNT))) for s in numbered(c)]),
        ("only rlm's errors", lambda c: [s.map(lambda text: text[0]) for s in numbered(c)]),
        ("some input", refusing),
    ],
)
def test_a_broken_transform(rule, transform):
    broken(rule, check_transform, transform)


class Sound:
    remote = automatic = False

    def __init__(self, *, url: str):
        self.endpoint = Endpoint(url)

    async def model(self, name):
        return Model("m")

    def prompt(self, request):
        return "\n".join([request.system, *(message.content for message in request.messages)])

    async def complete(self, model, request):
        response = await self.endpoint.send("/", {"prompt": self.prompt(request)})
        if response.status != 200 or not isinstance(response.body, dict):
            raise response.error("It")
        return self.reply(response.body)

    def reply(self, body):
        return Reply(body.get("text", ""), Usage(body.get("read", 0)))

    async def aclose(self):
        await self.endpoint.aclose()


class Eager(Sound):
    def __init__(self, *, url: str):
        super().__init__(url=url)
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))).close()


class Retrying(Sound):
    async def complete(self, model, request):
        with suppress(RateLimitError):
            return await super().complete(model, request)
        return await super().complete(model, request)


def mistaking(change):
    class Mistaken(Sound):
        async def complete(self, model, request):
            try:
                return await super().complete(model, request)
            except ModelError as error:
                if isinstance(changed := change(error), Reply):
                    return changed
                raise changed from None

    return Mistaken


class Resentful(Sound):
    failed = False

    async def complete(self, model, request):
        try:
            reply = await super().complete(model, request)
        except ModelError:
            self.failed = True
            raise
        return Reply("") if self.failed else reply


class ClosingOnce(Sound):
    async def aclose(self):
        await super().aclose()
        del self.endpoint


class Nameless(Sound):
    async def model(self, name):
        return "m"


def but(**changes):
    return type("Changed", (Sound,), changes)


def counting(path, body):
    return {"text": "Hello.", "read": count_tokens(body["prompt"])}


def check_over_http(provider):
    with JsonServer(counting) as server:
        check_provider(provider, {"url": server.url}, server=server, examples=8)


@pytest.mark.parametrize(
    ("rule", "provider"),
    [
        ("without connecting", Eager),
        ("describes itself", but(remote=None)),
        ("describes itself", Nameless),
        ("a Reply or", but(reply=lambda self, body: body.get("text"))),
        ("a Reply or", but(reply=lambda self, body: Reply(body["text"]))),
        ("a Reply or", but(reply=lambda self, body: Reply("Hello.", Usage(None)))),
        ("a Reply or", mistaking(lambda error: InputError(str(error)))),
        ("by type", mistaking(lambda error: UnavailableError(str(error)))),
        ("by type", mistaking(lambda error: type(error)(str(error)))),
        ("by type", mistaking(lambda error: Reply(str(error)))),
        ("never retries", Retrying),
        ("recovers", Resentful),
        ("never cuts", but(prompt=lambda self, request: request.messages[-1].content)),
        ("never cuts", but(prompt=lambda self, request: Sound.prompt(self, request)[-16_000:])),
        ("never cuts", but(reply=lambda self, body: Reply(body.get("text", "")))),
        ("closes cleanly", ClosingOnce),
        ("some input", but(reply=lambda self, body: Reply(""))),
    ],
)
def test_a_broken_provider(rule, provider):
    broken(rule, check_over_http, provider)


def test_the_provider_that_those_were_made_from_is_sound():
    check_over_http(Sound)


def test_a_provider_that_stays_connected():
    class Leaky(Sound):
        async def model(self, name):
            held.append(socket.create_connection(("127.0.0.1", server.server_port)))
            return Model("m")

    held = []
    with JsonServer(counting) as server:
        broken("closes", check_provider, Leaky, {"url": server.url}, server=server, examples=1)
    for connection in held:
        connection.close()


def test_a_provider_reaches_no_server_but_the_given_one(monkeypatch):
    with JsonServer(counting) as server, JsonServer(counting) as other:
        broken("only the given", check_provider, Sound, {"url": other.url}, server=server)
        monkeypatch.setattr("rlm_core.testing.rules.is_loopback", lambda _: False)
        broken("only the given", check_provider, Sound, {"url": other.url})
    assert other.requests == []


def test_a_fault_in_the_authors_server_is_not_blamed_on_the_provider():
    with (
        pytest.raises(KeyError, match="messages"),
        JsonServer(lambda _, b: b["messages"]) as server,
    ):
        check_provider(Sound, {"url": server.url}, server=server, examples=1)


def touching(where, done=lambda path: path.exists()):
    def installer(system, /):
        path = where(system)
        yield Action("It is there") if done(path) else Action("Touch", lambda _: path.touch())

    return installer


def hasty(system, /):
    (system.home / "folder").mkdir(exist_ok=True)
    return []


def once(system, /):
    if (system.home / "f").exists():
        raise SetupError("It is there already.")
    yield from touching(lambda s: s.home / "f")(system)


@pytest.mark.parametrize(
    ("rule", "installer"),
    [
        ("planning changes nothing", hasty),
        ("plans, or", lambda system: ["Do it"]),
        ("plans, or", touching(lambda s: Path(s.environment["APPDATA"]).parent)),
        ("plan runs", touching(lambda s: s.home / "no" / "folder")),
        ("plan runs", touching(lambda s: Path(str(s.home).replace(" ", "%20")) / "f")),
        ("second plan", touching(lambda s: s.home / "f", done=lambda _: False)),
        ("second plan", once),
        ("folders from", touching(lambda s: Path.home() / "f")),
        ("folders from", touching(lambda s: Path("f"))),
        ("some input", touching(lambda s: s.home)),
    ],
)
def test_a_broken_installer(rule, installer, project):
    broken(rule, check_installer, installer)
    assert [*Path.home().glob("f"), *project.glob("f")] == []


def test_an_installer_that_leaves_the_machine(monkeypatch):
    def installer(system, /):
        yield Action("Fetch", lambda _: socket.create_connection(server.server_address).close())

    monkeypatch.setattr("rlm_core.testing.rules.is_loopback", lambda _: False)
    with JsonServer(counting) as server:
        broken("stays on this machine", check_installer, installer)


def test_an_installer_may_refuse_a_platform_and_gets_a_prepared_system():
    def installer(system, /):
        if system.platform != "darwin":
            raise SetupError("It needs macOS.")
        yield from touching(lambda s: s.home / "Library" / "f")(system)

    check_installer(installer, prepare=lambda system: (system.home / "Library").mkdir())
    assert "needs macOS" in broken("some input", check_installer, installer, platforms=["linux"])


def test_a_script_is_played_in_turn_through_the_gateway(ws):
    model = Scripted(
        [RateLimitError("Slow down."), "one", Reply("tw", stop="length"), RefusalError("No.")]
    )
    ws = model.attach(ws)
    ws.load("t", "Some text.")
    assert ws.sub_query("first?", "t")["response"] == "one"
    assert ws.sub_query("second?", "t")["cut"]
    with pytest.raises(RefusalError):
        ws.sub_query("third?", "t")
    with pytest.raises(ProviderError, match="run out"):
        ws.sub_query("fourth?", "t")
    assert ["first?" in prompt for prompt in model.prompts] == [True, True, False, False, False]
    assert Scripted("other").attach(ws).sub_query("first?", "t")["response"] == "other"


def test_a_script_keeps_its_order_in_a_batch(ws):
    ws = Scripted(map(str, range(50))).attach(ws)
    ws.load("t", fakes.filler(50))
    ws.chunk("t", size=1)
    results = ws.sub_query_batch("q", "t")["results"]
    assert [row["response"] for row in results] == list(map(str, range(50)))


def test_a_function_plays_the_model_for_rlm():
    model = Scripted(lambda request: "```python\nsubmit(len(context))\n```")
    with RLM(model, strategy="repl") as rlm:
        assert rlm.run("How long?", "12345")[0] in (5, "5")
    assert "How long?" in model.prompts[0]


def test_the_product_imports_none_of_it():
    code = "import sys, rlm_core; rlm_core.Workspace().close(); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"rlm_core.testing", "hypothesis", "pytest"} & set(done.stdout.split())


def test_the_docs_have_every_name():
    page = (Path(__file__).parents[2] / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in testing.__all__ if f"`{name}" not in page] == []
