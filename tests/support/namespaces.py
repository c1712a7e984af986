"""A LAN of network namespaces on a bridge. It has no name on the host and no route out, and ends with its processes."""

import os
import shutil
import subprocess

from nodes import wait_until

AS_ROOT = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
TOOLS = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}


def why_unavailable():
    """None if this machine can make a Lan."""
    if not shutil.which("ip", path=TOOLS["PATH"]):
        return "iproute2 is missing"
    probe = ["unshare", *AS_ROOT, "--net", "--mount", "ip", "link", "add", "type", "bridge"]
    result = subprocess.run(probe, capture_output=True, text=True, env=TOOLS)
    return f"no network namespaces: {result.stderr.strip()}" if result.returncode else None


class Namespace:
    """A network, with a /run of its own so that nothing in it meets the host's D-Bus or Avahi."""

    def __init__(self, parent=None):
        unshare = [*parent.prefix, "unshare"] if parent else ["unshare", *AS_ROOT]
        script = "mount -t tmpfs tmpfs /run && ip link set lo up && echo made && exec cat"
        self._holder = subprocess.Popen(
            [*unshare, "--net", "--mount", "--uts", "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=TOOLS,
        )
        assert self._holder.stdout.readline() == b"made\n"
        self.pid = self._holder.pid
        user = ["--user", "--preserve-credentials"] if AS_ROOT else []
        self.prefix = ["nsenter", f"--target={self.pid}", *user, "--net", "--mount", "--uts", "--wd=."]
        self.ip = None
        self._services = []

    def run(self, script):
        return subprocess.check_output([*self.prefix, "sh", "-ec", script], text=True, env=TOOLS)

    def set_address(self, ip):
        self.run(f"ip -4 address flush dev eth0; ip address add {ip}/24 dev eth0")
        self.ip = ip

    def bytes_sent(self):
        line = next(line for line in self.run("cat /proc/net/dev").splitlines() if "eth0:" in line)
        return int(line.split(":")[1].split()[8])

    def start_avahi(self):
        self.run(f"hostname host{self.pid}; mkdir /run/dbus")
        self._start_service("dbus-daemon", "--system", "--nofork", "--nopidfile")
        wait_until(lambda: self.run("ls /run/dbus"), "D-Bus")
        avahi = self._start_service("avahi-daemon", "--no-chroot", "--no-rlimits")
        assert any(b"Server startup complete" in line for line in avahi.stderr)

    def _start_service(self, *command):
        self._services.append(subprocess.Popen([*self.prefix, *command], stderr=subprocess.PIPE, env=TOOLS))
        return self._services[-1]

    def close(self):
        for process in [*reversed(self._services), self._holder]:
            with process:
                process.kill()


class Lan:
    """`lan.add_host()` gives a Namespace at 192.0.2.1, the next at 192.0.2.2, and so on."""

    def __init__(self):
        self._switch = Namespace()
        self._switch.run("ip link add lan type bridge mcast_snooping 0; ip link set lan up")
        self._hosts = []

    def add_host(self):
        host = Namespace(self._switch)
        self._hosts.append(host)
        port = f"port{len(self._hosts)}"
        self._switch.run(f"ip link add {port} type veth peer eth0 netns {host.pid}; ip link set {port} master lan up")
        host.run("ip link set eth0 up")
        host.set_address(f"192.0.2.{len(self._hosts)}")
        wait_until(lambda: "state UP" in host.run("ip link show eth0"), "the link")
        return host

    def set_plugged(self, host, plugged):
        """An unplugged host is silent, as one that is off: it refuses nothing."""
        self._switch.run(f"ip link set port{self._hosts.index(host) + 1} {'master lan' if plugged else 'nomaster'}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for namespace in [*self._hosts, self._switch]:
            namespace.close()
