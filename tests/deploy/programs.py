"""Runs the shipped proxy files on loopback. Only ports and certificates differ from production."""

import json
import os
import re
import shutil
import subprocess

from tests.kit import ROOT, Server

DEPLOY = ROOT / "deploy"

_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    include site.conf;
}
"""

# With auto_https off, Caddy asks nobody for a certificate and makes no authority of its own.
# The first site is there only to load the test's certificate.
_CADDY = """
{{
    admin off
    auto_https off
    ocsp_stapling off
}}
https://certificate.localhost:{port} {{
    bind 127.0.0.1
    tls {tls}/fullchain.pem {tls}/privkey.pem
}}
import Caddyfile
"""


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert found, f"{name} is not installed. `make test-e2e` installs it."
    return found


def output_of(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def make_certificate(folder):
    options = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost "
        "-addext subjectAltName=DNS:localhost -keyout privkey.pem -out fullchain.pem"
    )
    output_of(program("openssl"), *options.split(), cwd=folder)


def replaced(text, replacements):
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return text


def isolated(command, folder, port, **env):
    """A server that sees nothing of this environment. A failed test shows what it printed."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **env}
    return Server(command, port, cwd=folder, env=env)


def nginx(folder, tls, port, replicas, serves_api):
    site = replaced(
        (DEPLOY / "nginx.conf").read_text(),
        {
            "listen 443": f"listen 127.0.0.1:{port}",
            "127.0.0.1:8081 ": f"{replicas[0]} ",
            "127.0.0.1:8082 ": f"{replicas[1]} ",
            "/etc/letsencrypt/live/bot.example.com": str(tls),
        },
    )
    if serves_api:
        site = re.sub(r"#(location|    |})", r"\1", site)
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(_NGINX)
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return isolated(command, folder, port)


def caddy(folder, tls, port, replicas, serves_api):
    site = replaced(
        (DEPLOY / "Caddyfile").read_text(), {"{$DOMAIN} {": "{$DOMAIN} {\nbind 127.0.0.1"}
    )
    (folder / "Caddyfile").write_text(site)
    (folder / "Caddyfile.test").write_text(_CADDY.format(port=port, tls=tls))
    process = isolated(
        [program("caddy"), "run", "--config", "caddy.json"],
        folder,
        port,
        DOMAIN=f"https://localhost:{port}",
        REPLICAS=" ".join(replicas),
        PUBLIC_PATHS="/chat /chat/* /approvals/* /events" if serves_api else "",
    )
    adapt = [program("caddy"), "adapt", "--config", "Caddyfile.test"]
    config = output_of(*adapt, **process.options)
    _assert_stays_local(json.loads(config), port)
    (folder / "caddy.json").write_text(config)
    return process


def _assert_stays_local(config, port):
    [server] = config["apps"]["http"]["servers"].values()
    assert server["listen"] == [f"127.0.0.1:{port}"]
    assert server["automatic_https"]["disable"]
    assert config["admin"]["disabled"]
    assert list(config["apps"]["tls"]["certificates"]) == ["load_files"]
    assert config["apps"].keys() == {"http", "tls"}  # no "pki", which would install a root
