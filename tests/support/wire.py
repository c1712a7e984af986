"""Just enough of the protocol to greet a daemon as no real client would: with any key, version or request."""

import base64
import socket
import ssl
import struct
import subprocess

SESSION, LANE, DESCRIBE, JOIN, SYNC = 2, 3, 4, 5, 6
ED25519_PKCS8_PREFIX = bytes.fromhex("302e020100300506032b657004220420")


def field(number, value):
    """One protobuf field, of a number or length below 128."""
    return bytes([number << 3, value]) if isinstance(value, int) else bytes([number << 3 | 2, len(value)]) + value


def hello(purpose, body=b"", version=1):
    message = field(1, version) + field(purpose, body)
    return struct.pack("<II", len(message), 0) + message


def connect(address):
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), timeout=120)


def tls_context(node, protocol=ssl.PROTOCOL_TLS_CLIENT):
    """With the node's key, or a new one if it has none."""
    key, certificate = node.folder / "key.pem", node.folder / "certificate.pem"
    stored = node.home / "node.key"
    if stored.exists():
        der = ED25519_PKCS8_PREFIX + base64.urlsafe_b64decode(stored.read_text().split()[2] + "=")
        subprocess.run(["openssl", "pkey", "-inform", "DER", "-out", key], input=der, check=True)
    else:
        subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", key], check=True)
    subprocess.run(["openssl", "req", "-x509", "-key", key, "-subj", "/CN=x", "-out", certificate], check=True)
    context = ssl.SSLContext(protocol)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.load_cert_chain(certificate, key)
    return context


def greet(context, address, frame):
    """The bytes of the Welcome, or none if the daemon hangs up."""
    with context.wrap_socket(connect(address)) as stream:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream.sendall(frame)
        reader = stream.makefile("rb")
        header = reader.read(8)
        return reader.read(struct.unpack("<II", header)[0]) if header else b""
