"""`toolhaft guardian proxy`."""

import os
import ssl

import click

from toolhaft.cli import echo, note
from toolhaft.errors import ConfigError
from toolhaft.guardian import wire
from toolhaft.guardian.proxy.serving import serve_until_signalled
from toolhaft.guardian.proxy.upstream import Upstream

_FILE = click.Path(exists=True, dir_okay=False)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=wire.DEFAULT_PORT, show_default=True)
@click.option("--openai-url", help="Send OpenAI's endpoints here, and not to api.openai.com.")
@click.option("--anthropic-url", help="Send Anthropic's endpoints here, and not to api.anthropic.com.")
@click.option("--max-body", type=click.IntRange(1), default=wire.DEFAULT_MAX_BODY, show_default=True, help="Bytes.")
@click.option("--log-prompts", is_flag=True, help="Keep each request's body in the log.")
@click.option("--tls-cert", type=_FILE, help="Serve https with this PEM certificate chain.")
@click.option("--tls-key", type=_FILE, help="The certificate's key, if it is in a file of its own.")
def proxy(
    host: str,
    port: int,
    openai_url: str | None,
    anthropic_url: str | None,
    max_body: int,
    log_prompts: bool,
    tls_cert: str | None,
    tls_key: str | None,
) -> None:
    """Verify agents' calls and pass them on, with the key in OPENAI_API_KEY or ANTHROPIC_API_KEY."""
    upstreams = []
    for provider, url in (("openai", openai_url), ("anthropic", anthropic_url)):
        key = os.environ.get(f"{provider.upper()}_API_KEY", "").strip()
        if key or url:
            upstreams.append(Upstream(provider, url or f"https://{wire.API_HOSTS[provider]}", key))
    if not upstreams:
        raise ConfigError("set OPENAI_API_KEY or ANTHROPIC_API_KEY, or give --openai-url or --anthropic-url")
    tls = None
    if tls_cert:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(tls_cert, tls_key)
    elif tls_key:
        raise click.UsageError("--tls-key needs --tls-cert.")

    def announce(bound: int) -> None:
        echo(f"listening on {'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{bound}")
        for upstream in upstreams:
            note(f"{upstream.provider} calls go to {upstream.base}")
        if tls is None and not wire.is_loopback(host):
            note("warning: without --tls-cert, prompts from other hosts cross the network in the clear")

    serve_until_signalled(
        announce, upstreams, host=host, port=port, tls=tls, max_body=max_body, log_prompts=log_prompts
    )
