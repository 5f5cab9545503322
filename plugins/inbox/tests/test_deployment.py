"""Two `toolhaft inbox` processes on PostgreSQL, behind nginx with TLS."""

import os
import shutil
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pytest
import trustme
from replies import failure, listed, paged
from shop import ask, refund, resume
from support_agent import look_up

from toolhaft import Executor, StoreApproval, open_store
from toolhaft.inbox import Reviewers, RunHistory
from toolhaft.testing.ports import free_port
from toolhaft.testing.services import unavailable

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    upstream inbox {{ server 127.0.0.1:{first}; server 127.0.0.1:{second}; }}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate server.pem; ssl_certificate_key server.pem;
        client_max_body_size 17m;
        location / {{
            proxy_pass http://inbox;
            proxy_set_header Host $http_host;
            proxy_read_timeout 90s;
            add_header X-Served-By $upstream_addr always;
        }}
    }}
}}
"""


@contextmanager
def running(command, port, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            deadline = time.monotonic() + 120
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            assert process.poll() is None, f"{command[0]} has stopped"
            yield process
        finally:
            process.kill()


@pytest.fixture
def site(toolhaft_postgres, tmp_path, toolhaft_identity_provider):
    if not (nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        unavailable("nginx is not installed; get it with `apt-get install nginx-light`")
    provider, authority, trust = toolhaft_identity_provider, trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    ports = {name: free_port() for name in ("port", "first", "second")}
    (tmp_path / "nginx.conf").write_text(NGINX.format(**ports))
    url, database = (
        f"https://127.0.0.1:{ports['port']}",
        f"{toolhaft_postgres.new_schema()}&timeout=5&connect_timeout=5",
    )
    provider.allow_redirect(f"{url}/")
    serve = [
        sys.executable,
        "-m",
        "toolhaft.cli",
        "inbox",
        "--url",
        url,
        "--store",
        database,
        "--oidc-name-claim",
        "sub",
    ]
    serve += ["--oidc-issuer", provider.issuer, "--oidc-client-id", provider.client_id]
    environment = os.environ | {"TOOLHAFT_OIDC_CLIENT_SECRET": provider.client_secret}
    with ExitStack() as stack:
        inboxes = [
            stack.enter_context(running([*serve, "--port", str(ports[name])], ports[name], env=environment))
            for name in ("first", "second")
        ]
        stack.enter_context(running([nginx, "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"], ports["port"]))
        stack.callback((store := open_store(database)).close)

        def browser(name=None):
            headers = {"Origin": url} | ({"Authorization": f"Bearer {Reviewers(store).add(name)}"} if name else {})
            return stack.enter_context(httpx.Client(base_url=url, headers=headers, verify=trust, timeout=120))

        yield SimpleNamespace(store=store, inboxes=inboxes, browser=browser)


def served_by(*answers):
    return {answer.headers["x-served-by"] for answer in answers}


def test_two_processes_act_as_one_inbox_and_either_may_die(site, toolhaft_identity_provider):
    store, carol = site.store, site.browser()
    started = carol.post("/api/oidc/start")
    query = urlsplit(toolhaft_identity_provider.sign_in("carol", started.json()["url"])).query
    finished = carol.post("/api/oidc/finish", json={"flow": started.json()["flow"], "query": query})
    assert len(served_by(started, finished)) == 2
    carol.headers["Authorization"] = f"Bearer {finished.json()['session']}"
    assert "frame-ancestors 'none'" in carol.get("/").headers["content-security-policy"]

    request = ask(store)
    path, position = f"/api/requests/{request.id}", carol.get("/api/events").json()["position"]
    first, second = carol.get(path), carol.get(path)
    assert len(served_by(first, second)) == 2 and first.json()["seen"] == second.json()["seen"]
    assert failure(carol.post(f"{path}/approve", headers={"Origin": "https://other.example"})) == (403, "cross_site")
    rivals = [site.browser(f"reviewer-{number}") for number in range(6)]
    with ThreadPoolExecutor(7) as pool:
        news = pool.submit(carol.get, f"/api/events?after={position}&wait=60&heartbeat=1")
        answers = list(pool.map(lambda each: each.post(f"{path}/approve", json={"seen": first.json()["seen"]}), rivals))
    assert sorted(answer.status_code for answer in answers) == [200, *[409] * 5] and len(served_by(*answers)) == 2
    assert ([event["type"] for event in news.result().json()["events"]], news.result().json()["waiting"]) == (
        ["approved"],
        0,
    )
    assert resume(store, request).ok

    Reviewers(store).revoke("reviewer-0")
    refused = [rivals[0].get("/api/me") for _ in range(2)]
    assert len(served_by(*refused)) == 2 and {each.json()["error"]["reason"] for each in refused} == {"revoked"}

    site.inboxes[0].kill()
    site.inboxes[0].wait()
    later = ask(store, order_id="A2")
    assert carol.post(f"/api/requests/{later.id}/deny").json()["decision"]["reviewer"] == "carol"
    assert listed(carol, order="last_decided") == listed(carol, order="last_decided") == [later.id, request.id]


def test_an_outage_of_the_store_is_told_decides_nothing_and_loses_no_history(site, toolhaft_postgres):
    store, lead, history = site.store, site.browser("lead"), RunHistory(site.store)
    agent = Executor(StoreApproval(store), listeners=[history]).bind(tenant="acme", run_id="run-1")
    path = f"/api/requests/{agent.run_sync(refund, {'order_id': 'A1', 'amount': 5, 'lines': []}).request.id}"
    assert history.flush() and all(lead.get(path).is_success for _ in site.inboxes)
    tries = [("GET", "/api/events?after=1&wait=1&heartbeat=1"), ("GET", "/health"), ("GET", "/api/runs")]
    tries.append(("POST", f"{path}/approve"))

    def use_during_outage():
        assert agent.run_sync(look_up, {"order_id": "A1"}).ok
        with ThreadPoolExecutor(len(tries)) as pool:
            answers = list(pool.map(lambda each: lead.request(*each), tries))
        assert {failure(answer) for answer in answers} == {(503, "store_unavailable")} and len(served_by(*answers)) == 2
        assert lead.get("/").is_success and not history.flush(0.01)

    with toolhaft_postgres.frozen():
        use_during_outage()
    assert history.flush(120)
    toolhaft_postgres.crash()
    try:
        use_during_outage()
    finally:
        toolhaft_postgres.start()
    assert history.flush(120) and history.dropped == 0
    assert [run["calls"] for run in paged(lead, "/api/runs", "runs")] == [3]
    assert [lead.get(path).json()["outcome"] for _ in site.inboxes] == ["waiting", "waiting"]
    assert lead.post(f"{path}/approve").json()["status"] == "approved"
