import json
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import psutil
import pytest
from support.interfaces import until
from support.releases import BREW, OLLAMA, Releases, archive, script, write_program

from rlm_core import InputError, SetupError, StoppedError, System, Workspace
from rlm_plugin_ollama_setup import homebrew, host_info, server

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The fake programs are scripts")
# A process of its own cannot be kept from finding a Mac's real Homebrew or Ollama.app.
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Plans for this machine")

AMD, ARM, MAC = "ollama-linux-amd64.tar.zst", "ollama-linux-arm64.tar.zst", "ollama-darwin.tgz"
FILES = {"bin/ollama": script(OLLAMA), "lib/ollama/a.so.1": b"code", "lib/ollama/a.so": "a.so.1"}
EVERYTHING = {"install": True, "start_service": True, "pull_model": True}


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def servers(home):
    """The fake servers of this test that are alive."""
    alive = []
    for pid in lines(home / "pids"):
        with suppress(psutil.Error):
            if (process := psutil.Process(int(pid))).environ().get("HOME") == str(home):
                alive.append(process)
    return alive


def stop_servers(home):
    for process in servers(home):
        process.kill()
    until(lambda: not servers(home))


def installed(home):
    return sorted(p.name for p in (home / ".local/share/rlm-ollama").glob("*") if p.name != "lock")


@pytest.fixture(autouse=True)
def home(project, tmp_path, monkeypatch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OLLAMA_URL", f"http://127.0.0.1:{free.getsockname()[1]}")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for name in ("ARM_HOMEBREW", "INTEL_HOMEBREW", "APPLICATIONS"):
        monkeypatch.setattr(host_info, name, tmp_path / name)
    yield tmp_path / "home"
    stop_servers(tmp_path / "home")


@pytest.fixture(autouse=True)
def releases(project, monkeypatch):
    with Releases() as fake:
        flat = archive(MAC, {"ollama": script(OLLAMA)})
        fake.publish({AMD: archive(AMD, FILES), ARM: archive(ARM, FILES), MAC: flat})
        monkeypatch.setenv("RLM_OLLAMA_RELEASES", fake.url)
        yield fake


@pytest.fixture
def on(home, project):
    """A workspace on a made-up machine, with the settings as they are when it is asked for."""
    opened = []

    def make(platform="linux", chip="x86_64", release="", gigabytes=32, **settings):
        memory = int(gigabytes * 2**30)
        opened.append(Workspace(**settings))
        system = System(platform, chip, release, memory, home, project, os.environ)
        return opened[-1].given(system=system)

    yield make
    for workspace in opened:
        workspace.close()


@pytest.fixture
def mac(on):
    return partial(on, platform="darwin", chip="arm64", release="15.2")


@pytest.fixture
def brew(home, monkeypatch):
    monkeypatch.setattr(homebrew, "SERVICE_URLS", (os.environ["OLLAMA_URL"],))
    write_program(host_info.ARM_HOMEBREW / "bin/bottle", OLLAMA)
    write_program(host_info.ARM_HOMEBREW / "bin/brew", BREW)
    return lambda: lines(home / "brewed")


def failure(reply):
    assert not reply["success"]
    (error,) = reply["errors"]
    return error


@linux_only
def test_the_command_goes_from_nothing_to_a_model_and_is_safe_to_repeat(rlm, home, releases):
    done = rlm("setup", "ollama")
    assert done.stderr.startswith("Plan:")
    assert done.stdout.count("done ") == 3
    assert "after a reboot" in done.stdout
    assert rlm.json("ollama-status")["model"].startswith("gemma3")
    assert (home / ".local/bin/ollama").read_bytes() == script(OLLAMA)
    assert (home / ".local/share/rlm-ollama/release/lib/ollama/a.so").read_bytes() == b"code"
    assert installed(home) == ["release", "server.log"]
    (process,) = servers(home)
    assert os.getsid(process.pid) == process.pid

    again = rlm.json("setup", "ollama")
    assert (again["actions_taken"], len(again["actions_skipped"])) == ([], 3)
    assert len(releases.downloads) == len(lines(home / "pulls")) == 1


def test_after_a_reboot_it_only_starts_the_server(on, home, releases):
    assert on().setup("ollama", {"model": "qwen3"})["success"]
    stop_servers(home)
    assert on().setup("ollama")["success"]
    assert (len(servers(home)), len(releases.downloads)) == (1, 1)
    assert lines(home / "pulls") == ["qwen3"]


def test_with_no_flag_a_tool_gives_the_plan_and_changes_nothing(on, home, releases):
    reply = on().setup_ollama_direct()
    assert [title.split()[0] for title in reply["plan"]] == ["Download", "Start", "Pull"]
    assert (reply["success"], reply["actions_taken"], reply["errors"]) == (True, [], [])
    assert not releases.requests
    assert not list(home.iterdir())


@pytest.mark.parametrize(("chip", "name"), [("aarch64", ARM), ("x86_64", "ollama-linux-amd64.tgz")])
def test_it_takes_the_archive_that_the_release_has_for_the_machine(on, releases, chip, name):
    releases.publish({"ollama-linux-amd64-rocm.tar.zst": b"other", name: archive(name, FILES)})
    assert on(chip=chip).setup_ollama_direct(install=True)["success"]
    assert releases.downloads == [f"/storage/v1/{name}"]


def test_the_archive_is_of_the_same_release_as_its_checksum(on, releases):
    releases.publish({AMD: archive(AMD, FILES | {"new": b"newer"})}, "v2")
    releases.next = "v2"
    assert on().setup_ollama_direct(install=True)["success"]
    assert releases.downloads == [f"/storage/v1/{AMD}"]


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda r: r.files.update({("v1", AMD): archive(AMD, FILES | {"x": b""})}), "checksum is"),
        (lambda r: setattr(r, "fault", "cut"), "was interrupted"),
        (lambda r: setattr(r, "fault", "huge"), "GB are free"),
        (lambda r: r.files.pop(("v1", AMD)), "answered 404"),
        (lambda r: r.files.update({("v1", "sha256sum.txt"): b"<html>"}), "no checksum"),
        (lambda r: r.publish({AMD: b"not an archive"}), "cannot be unpacked"),
        (lambda r: r.publish({AMD: archive(AMD, FILES | {"../../../out": b""})}), "safely"),
        (lambda r: r.publish({AMD: archive(AMD, FILES | {"out": "../../.."})}), "safely"),
        (lambda r: r.publish({AMD: archive(AMD, {"README": b""})}), "no `ollama` program"),
        (lambda r: r.publish({AMD: archive(AMD, {"ollama": script("1/0")})}), "ZeroDivision"),
    ],
)
def test_a_bad_download_installs_nothing(on, home, releases, spoil, said):
    spoil(releases)
    reply = on().setup_ollama_direct(**EVERYTHING)
    assert said in failure(reply)
    assert [title.split(":")[0] for title in reply["actions_skipped"]] == ["Not tried"] * 2
    assert [path.name for path in home.rglob("*") if not path.is_dir()] == ["lock"]
    assert installed(home) == []


@linux_only
@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interrupted_download_does_not_spoil_the_next(rlm, home, releases, how):
    releases.fault = "stall"
    with rlm.start("setup", "ollama") as process:
        until(lambda: releases.downloads)
        process.send_signal(getattr(signal, how))
        said = process.communicate(timeout=30)[1]
    assert b"Traceback" not in said
    assert installed(home) == (["partial"] if how == "SIGKILL" else [])
    releases.fault = None
    rlm("setup-ollama-direct", "--install")
    assert installed(home) == ["release"]


def test_two_runs_at_once_download_once_and_start_one_server(on, home, releases):
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda ws: ws.setup_ollama_direct(**EVERYTHING), [on(), on()]))
    assert [reply["errors"] for reply in replies] == [[], []]
    assert len(releases.downloads) == len(lines(home / "pids")) == 1


@pytest.mark.parametrize(
    ("fault", "said"), [("crash", "no usable backend"), ("mute", "not answer")]
)
def test_a_server_that_does_not_come_up_is_not_left_behind(on, home, monkeypatch, fault, said):
    monkeypatch.setenv("FAKE_SERVE", fault)
    if fault == "mute":
        monkeypatch.setattr(server, "START_SECONDS", 1)
    assert said in failure(on().setup_ollama_direct(**EVERYTHING))
    assert not servers(home)


def test_a_pull_succeeds_only_if_ollama_says_so(on):
    ws = on()
    ws.setup_ollama_direct(install=True, start_service=True)
    for model, said in {
        "unknown": "Check the name",
        "refused": "invalid model name",
        "broken": "max retries exceeded",
        "cut": "before the model was whole",
        "huge": "GB are free",
    }.items():
        assert said in failure(ws.setup_ollama_direct(pull_model=True, model=model))


def test_progress_counts_the_download_and_every_layer(on, releases):
    seen = []
    on().call("setup_ollama_direct", EVERYTHING, on_progress=seen.append)
    steps = {(p["doing"].split()[0], p["done"], p["total"]) for p in seen[1:]}
    size = len(releases.files["v1", AMD])
    assert {("Download", size, size), ("Pull", 1000, 1000)} <= steps


@pytest.mark.parametrize(
    ("gigabytes", "model"), [(8, "gemma3:4b"), (12, "gemma3:4b"), (15.3, "gemma3:12b")]
)
def test_the_model_fits_the_memory(on, home, gigabytes, model):
    ws = on(gigabytes=gigabytes)
    assert ws.system_check()["suggested_model"] == model
    assert model in ws.setup("ollama", dry_run=True)["plan"][-1]
    reply = ws.setup_ollama_direct(**EVERYTHING)
    assert lines(home / "pulls") == [model]
    assert ("does not fit" in reply.get("note", "")) == (model == "gemma3:4b")


def test_a_named_model_is_kept_even_if_it_is_too_large(on):
    pull = on(gigabytes=8).setup_ollama_direct(model="gemma3:12b")["plan"][-1]
    assert pull.startswith("Pull gemma3:12b")
    assert "too large" in pull


def test_the_configured_model_is_the_one_pulled(on, monkeypatch):
    monkeypatch.setenv("RLM_MODEL", "qwen3:8b")
    assert on().setup("ollama", dry_run=True)["plan"][-1].startswith("Pull qwen3:8b")
    monkeypatch.setenv("RLM_PROVIDER", "claude")
    assert on().setup("ollama", dry_run=True)["plan"][-1].startswith("Pull gemma3:12b")


def test_embedding_and_cloud_models_are_not_a_working_model(on, ollama):
    ollama.models = [{"name": "embed:latest"}, {"name": "big:cloud", "remote_host": "elsewhere"}]
    (pull,) = on().setup("ollama", dry_run=True)["plan"]
    assert pull.startswith("Pull gemma3:12b")


@pytest.mark.parametrize("model", ["host.invalid/me/model", "localhost:1/model", "", "a b"])
def test_a_tool_call_cannot_name_a_registry(on, model):
    with pytest.raises(InputError, match="library"):
        on().setup_ollama_direct(model=model)


def test_a_step_whose_ground_is_missing_says_which_flag_to_add(on):
    assert "`install`" in failure(on().setup_ollama_direct(start_service=True))
    assert "`start_service`" in failure(on().setup_ollama_direct(pull_model=True))


def test_the_server_is_started_where_the_provider_looks_and_on_loopback(on, home, monkeypatch):
    port = os.environ["OLLAMA_URL"].rpartition(":")[2]
    monkeypatch.delenv("OLLAMA_URL")
    monkeypatch.setenv("OLLAMA_HOST", f"0.0.0.0:{port}")
    assert on().setup("ollama")["success"]
    assert servers(home)[0].environ()["OLLAMA_HOST"] == f"http://127.0.0.1:{port}"


def test_the_address_may_come_from_the_settings_file(on, tmp_path, monkeypatch, closed_url):
    (tmp_path / "config.toml").write_text(f'[providers.ollama]\nurl = "{closed_url}"')
    monkeypatch.setenv("RLM_CONFIG", str(tmp_path / "config.toml"))
    assert closed_url in on().setup("ollama", dry_run=True)["plan"][1]


@pytest.fixture
def no_requests(monkeypatch):
    """Nothing listens anywhere, and no socket is opened. Gives the hosts that were asked."""
    import httpx2

    asked = []

    def refuse(_, request):
        asked.append(request.url.host)
        raise httpx2.ConnectError("refused")

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", refuse)
    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", refuse)
    return asked


def test_nothing_is_set_up_for_an_address_off_the_machine(on, monkeypatch, no_requests):
    monkeypatch.setenv("OLLAMA_URL", "http://gpu.invalid:11434")
    assert "off this machine" in failure(on().setup_ollama_direct(**EVERYTHING))
    assert "off this machine" in on().system_check()["issues"][0]
    assert not no_requests


@pytest.mark.parametrize(
    ("mirror", "settings", "said"),
    [
        ("http://mirror.invalid/ollama", {}, "not https"),
        ("/srv/ollama", {}, "must look like"),
        ("https://mirror.invalid/ollama", {"allow_network": False}, "RLM_ALLOW_NETWORK is 0"),
    ],
)
def test_a_mirror_that_may_not_be_used(on, monkeypatch, no_requests, mirror, settings, said):
    monkeypatch.setenv("RLM_OLLAMA_RELEASES", mirror)
    assert said in failure(on(**settings).setup_ollama_direct(install=True))
    assert no_requests == ["127.0.0.1"]


def test_a_redirect_to_plain_http_is_not_followed(on, monkeypatch):
    import httpx2

    asked = []

    async def redirect(_, request):
        asked.append(request.url.scheme)
        return httpx2.Response(302, headers={"location": "http://mirror.invalid/sha256sum.txt"})

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", redirect)
    monkeypatch.setenv("RLM_OLLAMA_RELEASES", "https://mirror.invalid")
    assert "not https" in failure(on().setup_ollama_direct(install=True))
    assert asked == ["https"]


def test_without_the_network_it_starts_the_server_but_pulls_nothing(on, home, monkeypatch):
    monkeypatch.setenv("RLM_ALLOW_NETWORK", "0")
    assert "RLM_ALLOW_NETWORK is 0" in failure(on().setup("ollama"))
    assert (len(servers(home)), lines(home / "pulls")) == (1, [])


def test_another_program_on_the_port_is_named(on, releases, monkeypatch):
    monkeypatch.setenv("OLLAMA_URL", releases.url)
    assert "does not answer as Ollama" in failure(on().setup_ollama_direct(**EVERYTHING))


@pytest.mark.parametrize(
    ("facts", "said"),
    [
        (("win32", "AMD64"), "On Windows"),
        (("linux", "riscv64"), "no download for linux on riscv64"),
        (("darwin", "arm64", "13.6"), "needs macOS 14"),
    ],
)
def test_an_unsupported_machine_is_told_what_to_do(on, facts, said):
    with pytest.raises(SetupError, match=said):
        on(*facts).setup("ollama")
    check = on(*facts).system_check()
    assert not check["meets_requirements"]
    assert said in check["issues"][0]


def test_windows_can_pull_once_ollama_runs(on, ollama):
    ollama.models = []
    (pull,) = on("win32", "AMD64").setup("ollama", dry_run=True)["plan"]
    assert pull.startswith("Pull")


def test_a_mac_uses_homebrew_although_it_is_not_on_the_path(mac, brew, home, releases):
    before = mac(gigabytes=16).system_check()
    assert before | {"recommendations": None} == {
        "platform": "Darwin",
        "is_macos": True,
        "is_apple_silicon": True,
        "ram_gb": 16,
        "ram_sufficient": True,
        "homebrew_installed": True,
        "ollama_installed": False,
        "meets_requirements": True,
        "suggested_model": "gemma3:12b",
        "issues": [],
        "recommendations": None,
    }
    assert "every login" in mac().setup("ollama")["actions_taken"][1]
    assert len(mac().setup_ollama(**EVERYTHING)["actions_skipped"]) == 3
    assert brew() == ["install --formula ollama", "services restart ollama"]
    assert lines(home / "pulls") == ["gemma3:12b"]
    assert not releases.requests


def test_the_service_is_not_used_for_an_address_that_it_cannot_take(mac, brew, monkeypatch):
    monkeypatch.setattr(homebrew, "SERVICE_URLS", ())
    assert mac().setup_ollama(**EVERYTHING)["success"]
    assert brew() == ["install --formula ollama"]


@pytest.mark.parametrize(
    ("fault", "said", "undone"),
    [
        ("link", "brew link", "uninstall --formula ollama"),
        ("service", "does not answer", "services stop ollama"),
    ],
)
def test_a_failed_homebrew_step_is_undone(mac, brew, monkeypatch, fault, said, undone):
    monkeypatch.setenv("FAKE_BREW", fault)
    monkeypatch.setattr(server, "START_SECONDS", 0.2)
    assert said in failure(mac().setup_ollama(**EVERYTHING))
    assert brew()[-1] == undone


def test_homebrew_is_ended_when_the_user_gives_up(mac, brew, monkeypatch):
    monkeypatch.setenv("FAKE_BREW", "slow")
    keg = host_info.ARM_HOMEBREW / "opt/ollama"

    def give_up(_):
        if keg.exists():
            raise StoppedError("Enough.")

    with pytest.raises(StoppedError):
        mac().call("setup_ollama", {"install": True}, on_progress=give_up)
    assert not keg.exists()


def test_under_rosetta_homebrew_runs_natively(mac, brew, home, tmp_path):
    write_program(tmp_path / "bin/sysctl", "print(1)")
    arch = "import os, sys; open(os.environ['HOME'] + '/arch', 'w').write(sys.argv[1])"
    write_program(tmp_path / "bin/arch", f"{arch}; os.execv(sys.argv[3], sys.argv[3:])")
    ws = mac(chip="x86_64", release="10.16")
    assert ws.system_check()["is_apple_silicon"]
    assert ws.setup_ollama(install=True)["success"]
    assert (lines(home / "arch"), brew()) == (["-arm64"], ["install --formula ollama"])


def test_intels_homebrew_serves_only_an_intel_mac(mac, tmp_path, releases):
    write_program(host_info.INTEL_HOMEBREW / "bin/brew", BREW)
    write_program(tmp_path / "bin/sysctl", "raise SystemExit('unknown oid')")
    assert "Homebrew" in mac(chip="x86_64").setup("ollama", dry_run=True)["plan"][0]
    assert "rlm_setup_ollama_direct" in failure(mac().setup_ollama(install=True))
    assert mac().setup("ollama")["success"]
    assert releases.downloads == [f"/storage/v1/{MAC}"]


def test_an_installed_app_is_used_as_it_is(mac, brew, home, releases):
    write_program(host_info.APPLICATIONS / "Ollama.app/Contents/Resources/ollama", OLLAMA)
    reply = mac().setup("ollama")
    assert "Ollama.app" in reply["actions_skipped"][0]
    assert (reply["errors"], brew(), releases.requests) == ([], [], [])


def test_the_tools_are_brief_and_keep_their_parameters(mcp):
    tools = [t for t in mcp.tools() if t.name.startswith(("rlm_setup", "rlm_system"))]
    listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
    assert len(listed) == 3
    assert len(json.dumps(listed, separators=(",", ":"))) < 1400
    assert tools[1].input_schema["properties"]["model"]["default"] == "gemma3:12b"


def test_over_mcp_a_long_download_is_a_job_to_follow_cancel_and_resume(mcp, home, releases):
    releases.fault = "stall"
    started = mcp("setup_ollama_direct", **EVERYTHING, wait=0)
    job = partial(mcp, "job", job_id=started["job_id"])
    until(lambda: job().get("done"))
    assert (job()["status"], job()["doing"].split()[0]) == ("running", "Download")
    assert job(action="cancel", wait=30)["status"] == "cancelled"
    assert installed(home) == []

    releases.fault = None
    done = job(action="resume", wait=60)
    assert (done["status"], done["success"], len(done["actions_taken"])) == ("completed", True, 3)
    assert job()["actions_taken"] == done["actions_taken"]


def test_over_mcp_a_silent_pull_can_be_cancelled_and_the_server_stays(mcp, home):
    assert mcp("setup_ollama_direct", install=True, start_service=True)["success"]
    started = mcp("setup_ollama_direct", pull_model=True, model="slow", wait=0)
    job = partial(mcp, "job", job_id=started["job_id"])
    until(lambda: job().get("done") == 300)
    assert job(action="cancel", wait=30)["status"] == "cancelled"
    assert mcp("ollama_status")["running"]
    assert "before the model was whole" in failure(
        mcp("setup_ollama_direct", pull_model=True, model="cut")
    )
