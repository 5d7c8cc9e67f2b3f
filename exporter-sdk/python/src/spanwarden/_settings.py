"""What `setup` was given, or else what the environment says."""

import logging
import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from opentelemetry import trace

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


@dataclass(frozen=True)
class Settings:
    api: str
    token: str = field(repr=False)
    fail_closed: bool
    content: bool
    service: str = "unknown_service"
    provider: trace.TracerProvider | None = None

    @property
    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.token}"} if self.token else {}

    def export_headers(self, signal: str) -> dict[str, str]:
        """`OTEL_*` may name another vendor's backend, which must not get our token."""
        names = (f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
        host = _host(variable(names[0]) or variable(names[1]) or "localhost")
        if not self.token or host == _host(self.api):
            return self.headers
        logging.getLogger("spanwarden").warning(
            "SPANWARDEN_TOKEN is not sent with %s to %s, which is not the host of SPANWARDEN_API. "
            "If that is a Spanwarden collector, give it to setup() as endpoint.",
            signal,
            host,
        )
        return {}

    @property
    def tracer(self) -> trace.Tracer:
        return trace.get_tracer("spanwarden", tracer_provider=self.provider)


installed: Settings | None = None


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _host(url: str) -> str | None:
    host = urlsplit(url if "://" in url else f"//{url}").hostname
    return "localhost" if host in ("127.0.0.1", "::1") else host


def read(api: str | None = None, token: str | None = None, fail: str | None = None) -> Settings:
    api = api or variable("SPANWARDEN_API") or "http://127.0.0.1:4320"
    # Left unchecked, a mistyped address would look like a collector that is away, and fail open.
    if not api.lower().startswith(("http://", "https://")):
        raise ValueError(f"SPANWARDEN_API must start with http:// or https://, not {api!r}")
    fail = (fail or variable("SPANWARDEN_FAIL") or "open").lower()
    if fail not in ("open", "closed"):
        raise ValueError(f"SPANWARDEN_FAIL must be open or closed, not {fail!r}")
    return Settings(
        api=api.rstrip("/"),
        token=token or variable("SPANWARDEN_TOKEN"),
        fail_closed=fail == "closed",
        content=variable(_CAPTURE).lower() not in ("false", "no_content"),
        service=variable("OTEL_SERVICE_NAME") or Settings.service,
    )


def current() -> Settings:
    return installed or read()
