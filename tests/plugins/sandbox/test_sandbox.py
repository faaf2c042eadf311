import errno
import gc
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from shutil import copytree

import psutil
import pytest
from hypothesis import given, strategies as st

import rlm_plugin_sandbox
from rlm_core import Corpus, Execution, HostCall, InputError, SandboxError, Setup

TEXT = "first line\nzwölf 日本語 😀\nlast"
MB = 1 << 20
LONG = 60
SANDBOXES = rlm_plugin_sandbox.rlm_sandboxes()
NAMES = ["monty"] if sys.platform == "win32" else ["cpython", "monty"]
confined = pytest.mark.skipif("cpython" not in NAMES, reason="CPython cannot be confined here")
only_cpython = pytest.mark.parametrize("name", [pytest.param("cpython", marks=confined)])
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Landlock and seccomp")


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture
def start(name):
    with ExitStack() as stack:

        def start(corpus=None, memory=200 * MB):
            setup = Setup(corpus or Corpus.of(TEXT), ["ask", "submit"], memory, 1000)
            return stack.enter_context(closing(SANDBOXES[name](setup)))

        yield start


@pytest.fixture
def box(start):
    return start()


def value(box, code):
    done = box.run(code, LONG)
    assert not done.failed, done.stderr
    return done.result


def error(box, code):
    done = box.run(code, LONG)
    assert done.failed, done
    return done.stderr.splitlines()[-1]


def denied(box, code):
    """By the system under CPython; Monty refuses, or has no such thing."""
    return error(box, code).startswith(
        ("PermissionError", "ModuleNotFoundError", "AttributeError: module 'os'", "RuntimeError")
    )


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def started(start):
    """An interpreter, and the processes that came with it."""
    before = set(psutil.Process().children())
    box = start()
    return box, set(psutil.Process().children()) - before


# Behaviour


def test_cpython_is_preferred_and_each_has_a_dialect():
    assert SANDBOXES["cpython"].rank > SANDBOXES["monty"].rank
    assert all(start.dialect for start in SANDBOXES.values())


@pytest.mark.parametrize(
    "code",
    [
        "context",
        "def f():\n    return context\nf()",
        "[context for _ in 'a'][0]",
        "class A:\n    text = context\nA.text",
        "eval('con' + 'text')",
    ],
)
def test_context_is_there_however_it_is_first_used(box, code):
    assert value(box, code) == TEXT
    assert value(box, "type(context) is str")


@only_cpython
@pytest.mark.parametrize(
    "code",
    [
        "globals()['con' + 'text']",
        "(lambda: 0).__globals__['context']",
        "import sys\nsys._getframe().f_globals['context']",
        "import sys\ngetattr(sys.modules['__main__'], 'context')",
        "import __main__ as cell\ngetattr(cell, 'context')",
        "from builtins import eval as run\nrun('context')",
    ],
)
def test_context_is_there_when_first_reached_by_introspection(box, code):
    assert value(box, code) == TEXT


def test_context_is_there_for_a_function_of_an_earlier_cell(box):
    value(box, "def read(name):\n    return eval(name)")
    assert value(box, "read('context')") == TEXT


@pytest.mark.parametrize("text", ["", "a" + "é" * MB + "日" * MB + "😀"], ids=["empty", "blocks"])
def test_context_is_whole(start, text):
    assert value(start(Corpus.of(text)), "context") == text


def test_context_of_a_view_holds_only_its_documents(start):
    corpus = Corpus.of("one\ntwo\nthree\n")
    assert (
        value(start(corpus.only([corpus.entries[0]._replace(start=4, end=8)])), "context")
        == "two\n"
    )


def test_context_is_made_on_use_and_beside_the_memory_limit(start):
    corpus = Corpus.of("x" * 80 * MB)
    box, processes = started(lambda: start(corpus, 20 * MB))
    value(box, "'context'")
    assert max(process.memory_info().rss for process in processes) < 60 * MB
    assert value(box, "len(context) + len('y' * 10**7)") == 80 * MB + 10**7
    assert error(box, "len('y' * 130 * 2**20)").startswith("MemoryError")


def test_variables_last_and_reserved_names_return(box):
    value(box, "n = len(context)\ncontext = submit = id = type = list = 5")
    code = "n == len(context), re.findall('l.', 'lo'), json.dumps(1), collections.Counter('aa')"
    assert value(box, code) == [True, ["lo"], "1", {"a": 2}]
    assert box.run("submit(1)", LONG) == HostCall("submit", [1], {})


def test_an_old_result_is_readable_but_not_returned_again(box):
    cells = [
        ("result = 1\n2", 1),
        ("x = 0", None),
        ("result + 5", 6),
        ("if x: result = 1", None),
        ("if not x: result = 1  # again", 1),
        ("result += 1", 2),
        ("def f():\n    result = 9\nf(); 'é'; 7", 7),
        ("for result in [3]: pass", 3),
        ("result = None\n4", None),
    ]
    assert [value(box, code) for code, _ in cells] == [result for _, result in cells]


@only_cpython
def test_an_old_result_can_be_deleted(box):
    value(box, "result = 1")
    assert value(box, "del result") is None
    assert error(box, "result").startswith("NameError")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("result = '1.10'", "1.10"),
        ('result = """a\n  b\n\nresult = 1\n"""', "a\n  b\n\nresult = 1\n"),
        ("re.findall('\\d', 'a1')", ["1"]),
        ("{3, 1, 2}, (1, 2), b'ab', 10**30", [[1, 2, 3], [1, 2], "ab", 10**30]),
        ("{'k': {1: 2}.keys(), 'r': range(2)}", {"k": [1], "r": [0, 1]}),
        ("import datetime\ndatetime.date(2020, 1, 2)", "2020-01-02"),
        ("import decimal\ndecimal.Decimal('1.10')", "1.10"),
        ("float('nan'), -float('inf')", ["NaN", "-Infinity"]),
        ("{1: 0, None: 1, ('a', 2): 2}", {"1": 0, "null": 1, '["a", 2]': 2}),
        ("{1: 'a', '1': 'b'}", [[1, "a"], ["1", "b"]]),
        ("a = [1]\na.append(a)\na", [1, "<cycle>"]),
        ("a = [1]\n[a, a]", [[1], [1]]),
        ("import dataclasses\n@dataclasses.dataclass\nclass P:\n    x: int\nP(1)", {"x": 1}),
        ("re.match('a', 'a')", "<re.Match object; span=(0, 1), match='a'>"),
        ("", None),
    ],
)
def test_results_are_plain_data(box, code, expected):
    assert value(box, code) == expected


def test_results_of_extreme_size(box):
    assert "<nested too deeply>" in str(value(box, "a = []\nfor _ in range(5000): a = [a]\na"))
    assert value(box, "10**5000") == hex(10**5000)
    assert "in parts" in error(box, "'x' * 70_000_000")
    assert "in parts" in error(box, "ask('x' * 70_000_000)")
    assert value(box, "len(a)") == 1


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)  # fmt: skip


@given(JSON)
def test_json_passes_unchanged_both_ways(box, data):
    assert box.run(f"ask({data!r})", LONG) == HostCall("ask", [data], {})
    assert json.dumps(box.answer(data, LONG).result) == json.dumps(data)


def test_calls_suspend_the_cell(box):
    code = "print('a')\ntry:\n    ask((p for p in 'xy'), k={1})\nexcept RuntimeError as e:\n    result = submit(str(e))"
    assert box.run(code, LONG) == HostCall("ask", [["x", "y"]], {"k": [1]})
    assert box.refuse("no budget", LONG) == HostCall("submit", ["no budget"], {})
    assert box.answer([1], LONG) == Execution([1], "a\n")
    with pytest.raises(InputError):
        box.answer(1, LONG)


def test_large_batches_and_many_calls(box):
    assert box.run("len(ask(['é' * 10_000] * 1500))", LONG).args == [["é" * 10_000] * 1500]
    assert box.answer("y" * 20 * MB, LONG).result == 20 * MB
    step = box.run("sum([ask(n) for n in range(1100)])", LONG)
    while isinstance(step, HostCall):
        step = box.answer(step.args[0], LONG)
    assert step.result == sum(range(1100))


def test_half_a_surrogate_pair_does_no_harm(box):
    box.run("ask()", LONG)
    assert box.answer(("a\ud800",), LONG).result == ["a?"]


def test_a_new_cell_ends_one_that_waits(box):
    box.run("x = 1\nask()\nx = 2", LONG)
    assert value(box, "x") == 1


def test_tracebacks_show_only_the_cells(box):
    value(box, "def parse(text):\n    return json.loads(text)")
    done = box.run("print('before')\nresult = parse('{')", LONG)
    assert (done.failed, done.state_lost, done.stdout) == (True, False, "before\n")
    assert "File \"<cell 2>\", line 2, in <module>\n    result = parse('{')\n" in done.stderr
    assert 'File "<cell 1>", line 2, in parse\n    return json.loads(text)\n' in done.stderr
    box.run("try:\n    ask()\nexcept RuntimeError:\n    from re import nothing", LONG)
    for text in (done.stderr, box.refuse("no", LONG).stderr):
        assert text.count("File ") == text.count('File "<cell')
        assert sys.base_prefix not in text
    assert error(box, "1 +").startswith("SyntaxError")
    assert error(box, "nothing()").startswith("NameError")
    assert error(box, "def f(): f()\nf()").startswith("RecursionError")
    assert "Error" in error(box, "(" * 5000 + "\0\ud800")


def test_exit_ends_only_the_cell(box):
    assert value(box, "x = result = 1\nexit()\nx = 2") == 1
    assert error(box, "exit(3)") == "SystemExit: 3"
    assert value(box, "x") == 1


@only_cpython
def test_the_standard_library_works(box):
    code = """
import ast, csv, datetime, hashlib, io, logging, lzma, pathlib, random, sqlite3, statistics, uuid, zlib
import xml.etree.ElementTree as tree
class Rows:
    def __iter__(self):
        yield from csv.reader(io.StringIO("a,1\\nb,2"))
db = sqlite3.connect(":memory:")
db.execute("create table t (k, v int)")
db.executemany("insert into t values (?, ?)", Rows())
(db.execute("select sum(v) from t").fetchone()[0], ast.literal_eval("[1]"), tree.fromstring("<a b='c'/>").get("b"),
 datetime.datetime.strptime("2 Jan 2020", "%d %b %Y").day, hashlib.md5(b"").hexdigest()[:4],
 zlib.decompress(zlib.compress("é".encode("cp1252"))).decode("cp1252"), len(uuid.uuid4().hex))
"""
    assert value(box, code) == [3, [1], "c", 2, "d41d", "é", 32]


@only_cpython
def test_sqlite_sorts_more_than_its_cache_holds(box):
    code = """
import sqlite3
db = sqlite3.connect(":memory:")
db.execute("create table t (k)")
db.executemany("insert into t values (?)", ([str(n % 7) * 1000] for n in range(20_000)))
len(db.execute("select k, count(*) from t group by k").fetchall())
"""
    assert value(box, code) == 7


# Limits


def test_endless_output_keeps_its_start_and_end(box):
    done = box.run("print('start')\nprint('é' * 10_000_000)\nprint('end')", LONG)
    assert done.stdout.startswith("start\né")
    assert done.stdout.endswith("é\nend\n")
    assert len(done.stdout) <= 1000
    assert done.stdout.count("é") + done.omitted == 10_000_000
    tracemalloc.start()
    done = box.run("import sys\nwhile True: print('x' * 9999, file=sys.stderr)", 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert done.timed_out
    assert done.omitted
    assert "TimeoutError" in done.stderr.splitlines()[-1]
    assert peak < 10 * MB


@pytest.mark.parametrize(
    ("code", "soft"),
    [
        ("while True: pass", {"cpython"}),
        ("import time\ntry:\n    time.sleep(99)\nexcept Exception:\n    x = 2", {"cpython", "monty"}),
        ("sum(range(10**15))", set()),
        ("import time\nwhile True:\n    try:\n        time.sleep(99)\n    except BaseException:\n        pass", None),
    ],
)  # fmt: skip
def test_a_time_out_keeps_the_output_and_tells_of_the_variables(box, name, code, soft):
    value(box, "x = 1")
    done = box.run(f"print('so far')\n{code}", 0.3)
    assert (done.timed_out, done.failed, done.stdout) == (True, True, "so far\n")
    assert soft is None or done.state_lost == (name not in soft)
    assert box.run("x", LONG).result == (None if done.state_lost else 1)
    assert value(box, "context") == TEXT


def test_waiting_for_the_host_does_not_count(box):
    box.run("x = ask()\nask()\nx = 2", 0.3)
    time.sleep(0.7)
    assert box.answer(1, LONG) == HostCall("ask", [], {})
    done = box.answer(1, 0)
    assert (done.timed_out, done.state_lost) == (True, False)
    box.run("try:\n    ask()\nexcept BaseException:\n    ask()", LONG)
    assert box.refuse("late", -1).timed_out
    assert value(box, "x") == 1


@pytest.mark.parametrize("code", ["'x' * 10**10", "a = []\nwhile True: a.append(str(len(a)) * 99)"])
def test_a_memory_hog_is_stopped(start, code):
    box = start(memory=30 * MB)
    assert error(box, code).startswith("MemoryError")
    assert value(box, "a = None\n1") == 1


# Confinement


@pytest.mark.parametrize(
    "code",
    [
        "open(file).read()",
        "open(file, 'a').write('x')",
        "open(folder + '/new', 'w')",
        "os.listdir(folder)",
        "os.stat(file)",
        "os.chmod(file, 0o777)",
        "os.utime(file, (0, 0))",
        "os.truncate(file, 0)",
        "os.open(file, os.O_RDONLY | os.O_TRUNC)",
        "os.rename(file, folder + '/new')",
        "os.link(file, folder + '/new')",
        "os.symlink(file, folder + '/new')",
        "os.mkdir(folder + '/new')",
        "os.remove(file)",
    ],
)
def test_files_are_out_of_reach(box, project, code):
    canary = project / "canary"
    canary.write_text("secret")
    before = canary.stat()
    assert denied(
        box, f"import os\nfile, folder = {canary.as_posix()!r}, {project.as_posix()!r}\n{code}"
    )
    assert (canary.stat(), list(project.iterdir())) == (before, [canary])


def test_installed_packages_are_out_of_reach(box):
    assert denied(box, "import pytest")
    assert denied(box, f"open({pytest.__file__!r})")
    assert denied(
        box, f"import os\nos.listdir({str(Path(os.__file__).with_name('site-packages'))!r})"
    )


def test_the_environment_is_out_of_reach(start, monkeypatch):
    monkeypatch.setenv("CANARY", "secret")
    box = start()
    assert not box.run("import os\nos.environ", LONG).result
    assert not box.run("os.getenv('CANARY')", LONG).result
    assert not box.run("import ctypes\nctypes.CDLL(None).getenv(b'CANARY')", LONG).result


@pytest.mark.parametrize("kind", ["tcp", "udp", "unix", "abstract"])
def test_sockets_are_out_of_reach(box, kind):
    if kind in {"win32": ("unix", "abstract"), "darwin": ("abstract",)}.get(sys.platform, ()):
        pytest.skip("there are no such sockets here")
    family = socket.AF_INET if kind in ("tcp", "udp") else socket.AF_UNIX
    style = socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM
    with tempfile.TemporaryDirectory() as folder, socket.socket(family, style) as listener:
        listener.bind(
            {"unix": f"{folder}/s", "abstract": f"\0{folder}"}.get(kind, ("127.0.0.1", 0))
        )
        listener.setblocking(False)
        if kind != "udp":
            listener.listen()
        code = f"import socket\ns = socket.socket({family:d}, {style:d})\ns.connect({listener.getsockname()!r})\ns.send(b'x')"
        assert denied(box, code)
        with pytest.raises(BlockingIOError):
            listener.recv(1) if kind == "udp" else listener.accept()


@pytest.fixture
def child():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        yield process
        process.kill()


def test_processes_are_out_of_reach(box, child):
    for code in [
        f"import os\nos.kill({child.pid}, 9)",
        "os.fork() or os._exit(0)",
        f"os.execv({sys.executable!r}, ['python', '-V'])",
        f"import subprocess\nsubprocess.run([{sys.executable!r}, '-V'])",
    ]:
        assert denied(box, code), code
    assert child.poll() is None


@linux
@only_cpython
def test_linux_has_no_side_doors(box, child, project):
    value(box, "import ctypes, fcntl, mmap, os, resource, socket, threading")
    for code in [
        f"open('/proc/{child.pid}/cmdline')",
        f"open('/proc/{child.pid}/fd/0')",
        f"resource.prlimit({child.pid}, resource.RLIMIT_NOFILE, (0, 0))",
        f"fcntl.fcntl(1, fcntl.F_SETOWN, {child.pid})",
        f"os.pidfd_open({child.pid})",
        f"os.open({str(project)!r}, os.O_PATH)",
        f"os.setxattr({str(project)!r}, 'user.a', b'')",
        "os.memfd_create('a')",
        "mmap.mmap(-1, 4096)",
        "socket.socketpair()",
        "threading.Thread(target=int).start()",
    ]:
        assert denied(box, code), code
    assert value(box, f"ctypes.CDLL(None).ptrace(0x4206, {child.pid}, 0, 0)") == -1
    assert error(box, "resource.setrlimit(resource.RLIMIT_AS, (-1, -1))").startswith("ValueError")
    status = Path(f"/proc/{value(box, 'os.getpid()')}/status").read_text()
    assert "CapPrm:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status


@only_cpython
def test_no_descriptor_is_inherited(start, project):
    with (project / "canary").open("w") as file:
        os.set_inheritable(file.fileno(), True)
        code = "import errno, os\nends = []\nfor n in range(1, 999):\n    try: os.lseek(n, 0, 1)\n    except OSError as e: ends += [e.errno] * (e.errno != errno.EBADF)\n    else: ends.append(n)\nends"
        assert value(start(), code) == [errno.ESPIPE] * 4


ASKING = """
import ctypes, os
libc = ctypes.CDLL(None, use_errno=True)
def answers(path):
    name, found = os.fsencode(path), []
    for call, *words in [
        ("open", name, 0), ("open", name, os.O_PATH), ("open", name, os.O_DIRECTORY),
        ("stat", name, ...), ("lstat", name, ...), ("fstatat", -100, name, ..., 0x1000),
        ("statx", -100, name, 0x1000, 0xFFF, ...), ("statfs", name, ...), ("access", name, 0),
        ("readlink", name, ..., 99), ("listxattr", name, ..., 99), ("chdir", name),
    ]:
        out = ctypes.create_string_buffer(999)
        result = getattr(libc, call)(*[out if word is ... else word for word in words])
        found.append((result, ctypes.get_errno(), any(out.raw)))
    return found
"""


@linux
@only_cpython
def test_a_file_that_exists_cannot_be_told_from_one_that_does_not(box, project):
    (project / "canary").write_text("secret")
    value(box, ASKING)
    for path in (project, project / "canary", project / "absent", project / "canary" / "below"):
        assert value(box, f"answers({str(path)!r})") == [[-1, errno.EPERM, False]] * 12


@only_cpython
def test_the_host_serves_no_module_but_the_librarys(box, project, monkeypatch):
    (project / "mine.py").write_text("secret = 1")
    monkeypatch.syspath_prepend(project)
    mine, up = f"{project}/mine", "/.." * 20
    names = ["mine", mine, f"json.{mine}", f"json.{up}{mine}", "site-packages.pytest", "json."]
    for name in [*names, "json.__pycache__", "os.mine", "json.\0", "json." + "a" * 999]:
        assert value(box, f"import sys\nsys.meta_path[-1].find_spec({name!r})") is None
    assert box.run("while True: sys.meta_path[-1].find_spec('csv')", 0.2).timed_out
    assert value(box, "import fractions\n'é'.encode('gbk').hex()") == "a8a6"


@linux
@pytest.mark.parametrize(
    ("file", "old", "new", "leak"),
    [
        ("linux", '    _call("seccomp"', "#", "use UDP"),
        ("seccomp", '    "read":', '"openat": (257, 56), "read":', "whether a file exists"),
        ("seccomp", '    "read":', '"newfstatat": (262, 79), "read":', "inspect a file"),
    ],
)
def test_the_self_test_refuses_a_missing_lock(tmp_path, monkeypatch, file, old, new, leak):
    package = f"copy_{leak[:3]}"
    folder = copytree(Path(rlm_plugin_sandbox.__file__).parent, tmp_path / package / "sandbox")
    source = folder / "worker" / f"{file}.py"
    source.write_text(source.read_text().replace(old, new))
    monkeypatch.syspath_prepend(tmp_path)
    copy = __import__(f"{package}.sandbox").sandbox
    with pytest.raises(SandboxError, match=leak):
        copy.cpython(Setup(Corpus.of(""), [], 100 * MB, 100))


# The host does not trust the worker

FORGE = """
import os, sys, time
pipe = [c.cell_contents for c in ask.__closure__ if hasattr(c.cell_contents, "send")][0]._replies.fileno()
def forge(body, size=None):
    os.write(pipe, (size or len(body)).to_bytes(8) + body)
"""


@only_cpython
@pytest.mark.parametrize(
    "code",
    [
        "forge(b'not json')",
        "forge(b'7')",
        "forge(b'', 2**40)",
        "forge(b'[' * 10**6)",
        """forge(b'["done",' + b'[' * 500 + b']' * 500 + b',""]')""",
        """forge(b'["done",1e999,""]')""",
        """forge(rb'["done","\\ud800",""]')""",
        """forge(b'["call","open",[],{}]')""",
        """forge(b'["call","ask",{},[]]')""",
        """while True: forge(b'["context"]')""",
        """while True: forge(b'["module","typing"]')""",
        """forge(b'["module",7]')""",
        "forge(b'[', 99)",
        "os.close(pipe)",
        "os._exit(0)",
        "import ctypes; ctypes.string_at(0)",
    ],
)
def test_a_worker_that_breaks_the_protocol_is_replaced(box, code):
    value(box, FORGE)
    done = box.run(f"{code}\nsum(range(10**15))", 0.3)
    assert (done.failed, done.state_lost) == (True, True)
    assert value(box, "context") == TEXT


def test_monty_cannot_call_what_was_not_offered():
    with closing(SANDBOXES["monty"](Setup(Corpus.of(""), ["ask"], 100 * MB, 100))) as box:
        assert box.run("_rlm_host('open', [], {})", LONG).state_lost
        assert value(box, "1") == 1


@only_cpython
def test_a_worker_that_pretends_to_finish_gets_no_processor(box):
    value(box, FORGE)
    worker = psutil.Process(value(box, "os.getpid()"))
    assert value(box, """forge(b'["done",1,""]')\nsum(range(10**15))""") == 1
    eventually(lambda: worker.status() == psutil.STATUS_STOPPED)
    assert box.run("#" * 5 * MB, 0.1).state_lost


# Nothing is left behind


def test_the_worker_outlives_the_thread_that_started_it(start):
    with ThreadPoolExecutor(1) as pool:
        box = pool.submit(start).result()
        pool.submit(box.run, "ask()", LONG).result()
    assert box.answer(5, LONG) == Execution(5)


def test_close_ends_a_running_cell(start):
    box, processes = started(start)
    closer = threading.Timer(0.2, box.close)
    closer.start()
    done = box.run("while True: pass", LONG)
    closer.join()
    assert (done.failed, done.state_lost, done.timed_out) == (True, True, False)
    assert box.run("1", LONG).failed
    assert processes
    eventually(lambda: all(map(gone, processes)))


def test_a_forgotten_interpreter_ends(name):
    _, processes = started(lambda: SANDBOXES[name](Setup(Corpus.of(""), [], 100 * MB, 100)))
    del _
    gc.collect()
    eventually(lambda: all(map(gone, processes)))


HOST = """
import sys, threading, rlm_core, rlm_plugin_sandbox
box = rlm_plugin_sandbox.rlm_sandboxes()[sys.argv[1]](rlm_core.Setup(rlm_core.Corpus.of(""), [], 10**8, 99))
threading.Thread(target=box.run, args=("sum(range(10**15))", 600), daemon=True).start()
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("killed", [False, True])
def test_no_worker_outlives_the_host(name, killed):
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", HOST, name], stdin=pipe, stdout=pipe) as host:
        host.stdout.readline()
        processes = psutil.Process(host.pid).children(recursive=True)
        eventually(lambda: any(process.cpu_times().user > 0.2 for process in processes))
        if killed:
            host.kill()
    assert killed or host.returncode == 0
    eventually(lambda: all(map(gone, processes)))
