"""Pools that span network namespaces: discovery, moving and being cut off."""

import os
import shutil

import pytest
from nodes import wait_until

NO_DEVICES = "devices = []\n"


@pytest.fixture
def avahi_host(lan):
    if os.geteuid() != 0 or not shutil.which("avahi-browse"):
        pytest.skip("needs root and Avahi")

    def add():
        host = lan.add_host()
        host.start_avahi()
        return host

    return add


def test_known_addresses_are_enough_without_avahi(lan, nodes):
    big = nodes("big", lan.add_host()).configure(NO_DEVICES).init().start("[::]:7461")
    mover = nodes("mover", lan.add_host()).configure(NO_DEVICES).join(big, "worker").start()
    laptop = nodes("laptop", lan.add_host()).join(big)
    mover.namespace.set_address("192.0.2.50")
    mover.namespace.run("ip address add 10.9.9.9/24 dev eth0")
    wait_until(lambda: laptop.status()["mover"]["address"] == "192.0.2.50:7461")
    assert sorted(laptop.status()) == ["big", "laptop", "mover"]


def test_an_eviction_reaches_a_node_that_was_cut_off(lan, nodes):
    big = nodes("big", lan.add_host()).configure(NO_DEVICES).init().start()
    island = nodes("island", lan.add_host()).configure(NO_DEVICES).join(big, "worker").start()
    laptop = nodes("laptop", lan.add_host()).join(big)
    assert laptop.status()["island"]["online"]
    lan.set_plugged(island.namespace, False)
    assert "Not reached: island" in big.clpool("evict", "laptop").stderr
    lan.set_plugged(island.namespace, True)
    lan.set_plugged(laptop.namespace, False)
    wait_until(lambda: "laptop" not in island.status())
    lan.set_plugged(big.namespace, False)
    lan.set_plugged(laptop.namespace, True)
    wait_until(lambda: "evicted" in laptop.clpool("status", status=None).stderr)


def test_mdns_finds_a_pool_that_has_changed_altogether(avahi_host, nodes):
    first, second, home = avahi_host(), avahi_host(), avahi_host()
    big = nodes("big", first).configure(NO_DEVICES).init().start()
    laptop = nodes("laptop", home).join(big)
    link = big.invite("--role", "worker")
    nodes("foreign", second).configure(NO_DEVICES).init().start("0.0.0.0:7000")

    # The link's address has gone stale, and the laptop never hears of the newcomer before the founder goes.
    big.stop()
    big.start("0.0.0.0:7500")
    new = nodes("new", second).configure(NO_DEVICES)
    wait_until(lambda: new.clpool("join", "--name", "new", link, status=None).returncode == 0)
    new.start()
    big.stop()
    wait_until(lambda: laptop.status().get("new", {}).get("online"))
    assert sorted(laptop.status()) == ["big", "laptop", "new"]

    # Both daemons have moved, so neither can tell the other.
    new.stop()
    nodes("later", home).join(big.start("0.0.0.0:7600"))
    new.start("0.0.0.0:7700")
    wait_until(lambda: new.record_ids() == big.record_ids())
    assert new.status()["big"]["address"] == "192.0.2.1:7600"


def test_a_daemon_on_loopback_announces_nothing(avahi_host, nodes):
    host = avahi_host()
    nodes("quiet", host).configure(NO_DEVICES).init().start("127.0.0.1:7001")
    nodes("asked", host).configure(NO_DEVICES + "mdns = false\n").init().start("0.0.0.0:7002")
    nodes("loud", host).configure(NO_DEVICES).init().start("0.0.0.0:7003")
    seen = wait_until(lambda: host.run("avahi-browse --terminate --resolve --parsable _clpool._tcp | grep ^= || true"))
    assert {line.split(";")[8] for line in seen.splitlines()} == {"7003"}
