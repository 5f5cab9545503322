"""The proxy that holds the providers' keys. Only serving needs the `proxy` extra."""

from toolhaft.guardian.proxy.serving import temporary_proxy

__all__ = ["temporary_proxy"]
