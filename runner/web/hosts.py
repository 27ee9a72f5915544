"""Which names the server answers to.

Another site can point a name of its own at this machine, and then read what is served under it.
It cannot do that with a bare address, or with a name that is this machine's.
"""

import ipaddress
import socket
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def is_trusted(header: str, host: str) -> bool:
    """Whether a server that listens on `host` should answer a request with this Host header."""
    try:
        name = urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return False
    if is_loopback(name) or is_loopback(host):
        return is_loopback(name)
    own = socket.gethostname().lower()
    return bool(_address(name)) or name in (host.lower(), own, f"{own}.local")


def page_address(host: str, port: int) -> str:
    address = _address(host)
    name = socket.gethostname() if address and address.is_unspecified else host
    return f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
