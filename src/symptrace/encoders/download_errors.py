"""Describes why a download from the Hugging Face Hub failed."""

import errno
from collections.abc import Iterator
from urllib.parse import urlsplit

from symptrace.utils.formatting import format_error_cause


def describe_download_error(error: BaseException) -> str:
    """Return the cause and the remedy, from the first exception in the chain of `error` that identifies them."""
    import ssl
    from urllib.request import getproxies, proxy_bypass

    from huggingface_hub import constants, errors
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]  # the client's HTTP library

    server = urlsplit(constants.ENDPOINT)
    proxies = getproxies()
    has_proxy = (server.scheme in proxies or "all" in proxies) and not proxy_bypass(server.hostname or "")
    proxy_remedy = f"Check {server.scheme.upper()}_PROXY"
    causes = list(_iter_causes(error))
    for cause in causes:
        match cause:
            case errors.OfflineModeIsEnabled():
                return "offline mode is on. Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE for one run"
            case ssl.SSLCertVerificationError():
                return (
                    f"the TLS certificate of {server.hostname} was rejected ({format_error_cause(cause)}). "
                    "If your network inspects TLS, name its CA certificate in SSL_CERT_FILE"
                )
            case errors.HfHubHTTPError(response=response):
                status = f"HTTP {response.status_code} {response.reason_phrase}".strip()
                if has_proxy and response.status_code == 407:
                    return f"the proxy answered {status}. {proxy_remedy}"
                return f"{response.url.host} answered {status}. Try again later"
            case errors.FileMetadataError():
                return f"the response from {server.hostname} is not from the Hub. Log in to the network"
            case OSError(errno=errno.ENOSPC | errno.EDQUOT):
                return f"there is no space left for {constants.HF_HUB_CACHE}. Free some or set HF_HOME to another disk"
            case OSError(errno=errno.EACCES | errno.EPERM | errno.EROFS | errno.ENOTDIR) if cause.filename:
                return f"{cause.filename} cannot be written ({cause.strerror}). Set HF_HOME to a writable directory"
    detail = format_error_cause(causes[-1]) or type(causes[-1]).__name__
    if not any(isinstance(cause, httpx.TransportError) for cause in causes):
        return f"{detail}. Try again"
    if has_proxy:
        return f"the connection through the proxy failed ({detail}). {proxy_remedy}"
    return f"there is no network connection to {server.hostname} ({detail}). Connect to the internet once"


def _iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
