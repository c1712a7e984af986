"""Just enough of the protocol to greet a daemon as no real client would: with any key, version or request."""

import base64
import socket
import ssl
import struct
import subprocess

SESSION, LANE, DESCRIBE, JOIN, SYNC = 2, 3, 4, 5, 6
WRITE, CREATE, RELEASE, KEEP = 2, 4, 5, 32
HEARTBEAT = 3
ED25519_PKCS8_PREFIX = bytes.fromhex("302e020100300506032b657004220420")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """One protobuf field, of a number or of bytes."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def header(message_size, payload_size=0):
    return struct.pack("<II", message_size, payload_size)


def frame(message):
    return header(len(message)) + message


def hello(purpose, body=b"", version=1):
    return frame(field(1, version) + field(purpose, body))


def on_buffer(kind, buffer, fields=b""):
    """A list's command whose first field is a buffer's id."""
    return field(2, field(kind, struct.pack("<BQ", 1 << 3 | 1, buffer) + fields))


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


class Caller:
    """A connection that has finished its TLS handshake."""

    def __init__(self, context, address):
        self._stream = context.wrap_socket(connect(address))
        self._stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reader = self._stream.makefile("rb")
        self.send = self._stream.sendall

    def receive(self):
        """The bytes of the next message, or none if the daemon hangs up."""
        sizes = self._reader.read(8)
        return self._reader.read(struct.unpack("<II", sizes)[0]) if sizes else b""

    def run_list(self, commands):
        """The bytes of the Outcome, which has none if all went well."""
        self.send(frame(field(1, b"".join(commands))))
        while (reply := self.receive())[0] >> 3 == HEARTBEAT:
            pass
        return reply[2:]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._reader.close()
        self._stream.close()


def greet(context, address, greeting):
    """The bytes of the Welcome, or none if the daemon hangs up."""
    with Caller(context, address) as caller:
        caller.send(greeting)
        return caller.receive()
