"""What a fleet leans on: presence, wills, and retained state in bulk."""
import json

from wirelib import MOSQ, bodies, check, need, packet, same


@check(MOSQ, why="not tried on ActiveMQ")
def core_mqtt_50000_retained_reach_one_subscription(t):
    count, device = 50_000, t.mqtt()
    for start in range(0, count, 500):
        device.write(b"".join(device.publish_packet(f"{t.name}/{start + n}/state", str(start + n), 1, n + 1, retain=True)
                              for n in range(500)))
        for _ in range(500):
            device.take("PUBACK")
    for qos in (0, 1):
        for clean in (True, False):
            reader = t.mqtt(clean=clean).subscribe(f"{t.name}/+/state", qos)
            got = [reader.get() for _ in range(count)]
            need(all(m.retain and m.qos == qos for m in got), "wrong flags")
            same(len({m.body for m in got}), count, f"distinct messages at QoS {qos}, clean session {clean}")
            reader.quiet()


def reconnect(t, rounds, **options):
    """Yields a number and a new connection under one client id. Its predecessor was dropped, left, or is taken over."""
    old = None
    for n in range(rounds):
        if n % 3 == 1:
            old.close()
        elif n % 3 == 2:
            old.write(packet(0xE0))
        new = t.mqtt("d", clean=n % 2 == 0, **options)
        if old:
            old.close()
        old = new
        yield n, new


@check(why="the events are ours")
def core_mqtt_presence_alternates(t):
    watcher = t.mqtt().subscribe(f"$SYS/presence/{t.client_id('d')}")
    *_, (_, last) = reconnect(t, 1000)
    events = [json.loads(m.body)["event"] for m in watcher.exactly(1999)]
    same(events, (["connected", "disconnected"] * 1000)[:-1], "events")
    last.cut()
    same([json.loads(m.body)["event"] for m in watcher.exactly(1)], ["disconnected"], "the last event")


@check(MOSQ, why="ActiveMQ sends no will at a takeover")
def core_mqtt_old_will_never_follows_the_new_connection(t):
    watcher, old = t.mqtt().subscribe(t.name), None
    for n in range(200):
        if n % 2:
            old.close()
        new = t.mqtt_socket()
        will = {"topic": t.name, "body": f"offline {n}", "qos": 1, "retain": True}
        new.write(new.connect_packet(t.client_id("d"), will=will) + new.publish_packet(t.name, f"online {n}", 1, 1, retain=True))
        new.answer("PUBACK", 1)
        if old:
            old.close()
        old = new
    same(bodies(watcher.exactly(399)), [f"{state} {n}" for n in range(200) for state in ("online", "offline")][:-1], "order")
    same(bodies(t.mqtt().subscribe(t.name).exactly(1)), ["online 199"], "retained state")
