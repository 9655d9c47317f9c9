"""Black-box acceptance checks: devices on MQTT, backends on STOMP.

    python3 wire.py actormq|activemq|mosquitto [name-filter]

Needs paho-mqtt 1.6 and stomp.py 8 (Debian's python3-paho-mqtt and python3-stomp).
The filter is a regular expression searched in the names: core_, crash_, jms_, mqtt5_.
Environment: BASE_PORT (default 23000), BROKER (the binary, for actormq),
NO_SKIP=1 (also run what a peer is known to fail).

Each check names the real brokers that pass it; actormq has to pass all of them.
Checks run side by side, each under a name of its own (t.name).
"""
import sys
import threading
import time

sys.dont_write_bytecode = True

from paho.mqtt.client import MQTTv5, MQTTv31
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from wirelib import AMQ, MOSQ, QUIET, WAIT, Failed, Silence, bodies, check, main, need, packet, same

PERSISTENT = {"persistent": "true"}
DLQ = "/queue/ActiveMQ.DLQ"
ALL_BYTES = bytes(range(256))


def numbers(count):
    return [str(i) for i in range(count)]


def dead_letters(t, origin):
    """Subscribes to the part of the shared dead letter queue tagged with this origin."""
    return t.stomp().subscribe(DLQ, headers={"selector": f"origin = '{origin}'"})


# MQTT 3.1 and 3.1.1

@check(AMQ, MOSQ)
def core_mqtt_keepalive(t):
    watcher = t.mqtt().subscribe(f"{t.name}/+")
    lively = t.mqtt(keepalive=2, will={"topic": f"{t.name}/lively", "body": "gone"})
    silent = t.mqtt(keepalive=2, will={"topic": f"{t.name}/silent", "body": "gone"})
    start = time.monotonic()
    while True:
        lively.ping()
        try:
            silent.wait_closed(0.4)
            break
        except Silence:
            need(time.monotonic() - start < 8, "a silent client with keep-alive 2 s is still connected")
    need(time.monotonic() - start > 2, "dropped before the keep-alive ran out")
    lively.ping()
    same([m.topic for m in watcher.exactly(1)], [f"{t.name}/silent"], "wills")
    lively.ping()


@check(AMQ, MOSQ)
def core_mqtt_qos_is_the_lower_of_the_two(t):
    readers = [t.paho().subscribe(t.name, qos) for qos in range(3)]
    device = t.paho()
    for qos in range(3):
        device.publish(t.name, bytes([qos]) + ALL_BYTES, qos=qos)
    for granted, reader in enumerate(readers):
        same(sorted((m.body, m.qos) for m in reader.exactly(3)),
             [(bytes([qos]) + ALL_BYTES, min(qos, granted)) for qos in range(3)], f"at QoS {granted}")


@check(AMQ, MOSQ)
def core_mqtt31_burst_keeps_order(t):
    reader = t.paho(protocol=MQTTv31).subscribe(t.name, 2)
    device = t.paho(protocol=MQTTv31)
    for qos in range(3):
        device.publish(t.name, *numbers(100), qos=qos)
        same(bodies(reader.exactly(100)), numbers(100), f"order at QoS {qos}")


@check(AMQ, MOSQ)
def core_mqtt_wildcards(t):
    matches = {"+/temp": ["a/temp", "b/temp"], "a/#": ["a/temp", "a/b/temp", "a/Temp"],
               "+/+/temp": ["a/b/temp"], "a/temp": ["a/temp"]}
    readers = {f: t.mqtt().subscribe(f"{t.name}/{f}") for f in matches}
    device = t.mqtt()
    for topic in ("a/temp", "b/temp", "a/b/temp", "a/Temp", "ab/hum"):
        device.publish(f"{t.name}/{topic}", topic)
    for f, want in matches.items():
        same(sorted((m.topic, m.body.decode()) for m in readers[f].exactly(len(want))),
             sorted((f"{t.name}/{topic}", topic) for topic in want), f"filter {f}")


@check(AMQ, why="Mosquitto 2.0.11 delivers at the lower QoS (MQTT-3.3.5-1)")
def core_mqtt_overlapping_filters_keep_the_highest_qos(t):
    for n, (on_hash, on_plus) in enumerate(((2, 1), (1, 2))):
        c = t.mqtt().subscribe(f"{t.name}/{n}/#", on_hash).subscribe(f"{t.name}/{n}/+", on_plus)
        t.mqtt().publish(f"{t.name}/{n}/a", "x", 2)
        got = sorted(m.qos for m in [c.get(ack=False), *c.drain("PUBLISH")])
        need(got in ([2], [1, 2]), f"QoS of the copies: {got}")


@check(AMQ, MOSQ)
def core_mqtt_retained_set_replace_clear(t):
    live, device = t.paho().subscribe(t.name), t.paho()
    device.publish(t.name, "old", "new", retain=True)
    device.publish(t.name, "passing")
    same([(m.body, m.retain) for m in live.exactly(3)],
         [(b"old", False), (b"new", False), (b"passing", False)], "live subscriber")
    same([(m.body, m.retain, m.qos) for m in t.paho().subscribe(t.name).exactly(1)],
         [(b"new", True, 1)], "late subscriber")
    device.publish(t.name, "", retain=True)
    same(bodies(live.exactly(1)), [""], "the clearing message is still forwarded")
    t.paho().subscribe(t.name).exactly(0)


@check(AMQ, MOSQ)
def core_mqtt_will_only_without_disconnect(t):
    watcher = t.mqtt().subscribe(t.name)
    t.mqtt(will={"topic": t.name, "body": "polite", "qos": 1}).disconnect()
    t.mqtt(will={"topic": t.name, "body": "power cut", "qos": 1}).cut()
    same([(m.body, m.qos) for m in watcher.exactly(1)], [(b"power cut", 1)], "wills")


@check(AMQ, MOSQ)
def core_mqtt_persistent_session_queues_while_away(t):
    t.mqtt("d", clean=False).subscribe(f"{t.name}/+", 2).disconnect()
    sender = t.paho()
    sender.publish(f"{t.name}/cmd", "a", "b", qos=1)
    sender.publish(f"{t.name}/cmd", "c", qos=2)
    device = t.paho("d", clean=False)
    same([(m.body, m.qos) for m in device.exactly(3)], [(b"a", 1), (b"b", 1), (b"c", 2)], "backlog")
    sender.publish(f"{t.name}/cmd", "live")
    same(bodies(device.exactly(1)), ["live"], "without subscribing again")


@check(AMQ, MOSQ)
def core_mqtt_clean_session_and_unsubscribe_forget(t):
    t.mqtt("wiped", clean=False).subscribe(t.name).disconnect()
    left = t.mqtt("left", clean=False).subscribe(t.name).subscribe(f"{t.name}/kept")
    left.unsubscribe(t.name)
    left.disconnect()
    sender = t.mqtt()
    sender.publish(t.name, "before")
    t.mqtt("wiped").disconnect()
    sender.publish(t.name, "after")
    sender.publish(f"{t.name}/kept", "kept")
    t.mqtt("wiped", clean=False).quiet()
    same(bodies(t.mqtt("left", clean=False).exactly(1)), ["kept"], "after UNSUBSCRIBE")


@check(MOSQ, why="ActiveMQ never sets session present (MQTT-3.2.2-2)")
def core_mqtt_session_present(t):
    seen = []
    for clean in (False, False, True, False):
        device = t.mqtt("d", clean=clean)
        seen.append(device.connack.present)
        device.subscribe(t.name).disconnect()
    same(seen, [0, 1, 0, 0], "flag for new, resumed, clean, new")


@check(AMQ, MOSQ)
def core_mqtt_takeover(t):
    old = t.mqtt("d", clean=False).subscribe(t.name)
    new = t.mqtt("d", clean=False)
    old.wait_closed()
    new.ping()
    t.mqtt().publish(t.name, "x")
    same(bodies(new.exactly(1)), ["x"], "the new connection inherits the subscription")


@check(AMQ, MOSQ)
def core_mqtt_qos1_redelivered_with_dup_and_same_id(t):
    device, sender = t.mqtt("d", clean=False).subscribe(t.name), t.mqtt()
    for body in ("acked", "lost"):
        sender.publish(t.name, body)
    device.get()
    first = device.get(ack=False)
    same((first.body, first.dup), (b"lost", False), "first delivery")
    device.ping()
    device.cut()
    device = t.mqtt("d", clean=False)
    same([(m.body, m.dup, m.id) for m in device.exactly(1)], [(b"lost", True, first.id)], "redelivery")
    device.disconnect()
    t.mqtt("d", clean=False).quiet()


@check(MOSQ, why="ActiveMQ delivers a repeated QoS 2 PUBLISH twice (MQTT-4.3.3-2)")
def core_mqtt_qos2_publisher_cut_before_pubrel(t):
    reader, device = t.mqtt().subscribe(t.name, 2), t.mqtt("d", clean=False)
    device.write(device.publish_packet(t.name, "once", 2, id=7))
    device.answer("PUBREC", 7)  # as if lost on the way
    device.cut()
    device = t.mqtt("d", clean=False)
    device.write(device.publish_packet(t.name, "once", 2, id=7, dup=True))
    device.answer("PUBREC", 7)
    device.reply("PUBREL", 7)
    device.answer("PUBCOMP", 7)
    same(bodies(reader.exactly(1)), ["once"], "deliveries")


@check(AMQ, MOSQ)
def core_mqtt_qos2_publisher_cut_around_pubrel(t):
    reader, device = t.mqtt().subscribe(t.name, 2), t.mqtt("d", clean=False)
    device.write(device.publish_packet(t.name, "once", 2, id=7))
    device.answer("PUBREC", 7)
    for _ in ("PUBREL was lost", "PUBCOMP was lost"):
        device.cut()
        device = t.mqtt("d", clean=False)
        device.reply("PUBREL", 7)
        device.answer("PUBCOMP", 7)
    same(bodies(reader.exactly(1)), ["once"], "deliveries")


@check(AMQ, MOSQ)
def core_mqtt_qos2_subscriber_cut_before_pubrec(t):
    device = t.mqtt("d", clean=False).subscribe(t.name, 2)
    t.mqtt().publish(t.name, "once", 2)
    first = device.get(ack=False)
    device.cut()
    device = t.mqtt("d", clean=False)
    same([(m.body, m.qos, m.dup, m.id) for m in device.exactly(1)],
         [(b"once", 2, True, first.id)], "redelivery")
    device.disconnect()
    same(t.mqtt("d", clean=False).drain("PUBLISH"), [], "after PUBCOMP")


@check(MOSQ, why="ActiveMQ sends the PUBLISH again instead of the PUBREL (MQTT-4.3.3-1)")
def core_mqtt_qos2_subscriber_cut_before_pubcomp(t):
    device = t.mqtt("d", clean=False).subscribe(t.name, 2)
    t.mqtt().publish(t.name, "once", 2)
    first = device.get(ack=False)
    device.reply("PUBREC", first.id)
    device.answer("PUBREL", first.id)
    device.cut()
    device = t.mqtt("d", clean=False)
    again = device.take("PUBREL", "PUBLISH")
    same((again.kind, again.id), ("PUBREL", first.id), "first packet after reconnecting")
    device.reply("PUBCOMP", first.id)
    device.quiet()
    device.disconnect()
    same(t.mqtt("d", clean=False).drain("PUBREL"), [], "after PUBCOMP")


@check(AMQ, MOSQ)
def core_mqtt_refusals(t):
    c = t.mqtt_socket()
    same(c.connect("", clean=False).code, 2, "empty client id with a persistent session")
    c.wait_closed()
    same(t.mqtt_socket().connect("").code, 0, "empty client id with a clean session")
    c = t.mqtt_socket()
    c.write(c.connect_packet(t.client_id()).replace(b"MQTT\x04", b"MQTT\x09"))
    same(c.take("CONNACK").code, 1, "unknown protocol level")
    c.wait_closed()
    c = t.mqtt("twice")
    c.write(c.connect_packet(t.client_id("twice")))
    c.wait_closed()
    c = t.mqtt()
    c.write(c.publish_packet(f"{t.name}/+", "x", 1, id=1))
    same(c.wait_closed(), [], "answer to a wildcard in a topic name")


# STOMP 1.0, 1.1 and 1.2

@check(AMQ)
def core_stomp_heart_beats(t):
    listening = t.stomp(headers={"heart-beat": "0,1000"})
    beating, silent = (t.stomp(headers={"heart-beat": "1000,0"}) for _ in range(2))
    sends = int(listening.connected["heart-beat"].split(",")[0])
    wants = int(silent.connected["heart-beat"].split(",")[1])
    need(0 < sends <= 1000 and 0 < wants <= 1000, f"one second not agreed: sends {sends}, wants {wants}")
    start = time.monotonic()
    while True:
        beating.write(b"\n")
        try:
            silent.take("ERROR", wait=0.3)
        except Silence:
            need(time.monotonic() - start < 8, "a client that stopped beating is still connected")
        except Failed:
            break
    need(time.monotonic() - start > 0.9, "dropped before a beat was due")
    while time.monotonic() - start < 4.5:
        beating.write(b"\n")
        listening.quiet(0.3)
    beating.send(t.queue, "still here")
    need(listening.beats >= 3, f"{listening.beats} beats from the broker in 4.5 s")


@check(AMQ)
def core_stomp_each_version_round_trip(t):
    for version in ("1.0", "1.1", "1.2"):
        backend = t.stomppy(version)
        extra = {"content-type": "application/json", "correlation-id": "c1", "type": "reading", "site": "Seoul"}
        backend.send(t.queue + version[-1], '{"온도": 21}', extra)
        [m] = backend.subscribe(t.queue + version[-1], id="mine").exactly(1)
        same(m.body.decode(), '{"온도": 21}', f"{version} body")
        want = {**extra, "destination": t.queue + version[-1], "subscription": "mine"}
        same({k: m.headers.get(k) for k in want}, want, f"{version} headers")
        need(m.headers.get("message-id"), f"{version}: no message-id")
    for offer, want in (("1.0,1.1", "1.1"), ("1.1,1.2,2.0", "1.2")):
        same(t.stomp(headers={"accept-version": offer}).connected.get("version"), want, f"offer {offer}")
    c = t.stomp_socket()
    c.write(c.frame("CONNECT", {"accept-version": "9.9", "host": "localhost"}))
    c.take("ERROR")
    c.wait_closed()


def left_after_ack(t, version, mode):
    """Delivers 0..3, acknowledges 2, drops the consumer, and returns what its successor gets."""
    queue = t.queue + version[-1]
    c = t.stomp(version).subscribe(queue, mode)
    for body in numbers(4):
        c.send(queue, body, PERSISTENT)
    first = [c.get() for _ in range(4)]
    same([m.headers.get("redelivered", "false") for m in first], ["false"] * 4, "first delivery flags")
    c.ack(first[2])
    c.cut()
    successor = t.stomp().subscribe(queue)
    again = [successor.get(), *successor.drain("MESSAGE")]
    ids = {m.body: m.headers["message-id"] for m in first}
    for m in again:
        same((m.headers.get("redelivered"), m.headers["message-id"]), ("true", ids[m.body]), "redelivery")
    return bodies(again)


@check(AMQ)
def core_stomp_ack_client_is_cumulative(t):
    for version in ("1.0", "1.1", "1.2"):
        same(left_after_ack(t, version, "client"), ["3"], f"redelivered in {version}")


@check(AMQ)
def core_stomp_ack_client_individual(t):
    for version in ("1.1", "1.2"):
        same(left_after_ack(t, version, "client-individual"), ["0", "1", "3"], f"redelivered in {version}")


@check(AMQ)
def core_stomp_ack_auto_and_disconnect_receipt(t):
    sender = t.stomp()
    sender.write(b"".join(sender.frame("SEND", {"destination": t.queue, **PERSISTENT}, n) for n in numbers(50)))
    sender.disconnect()
    reader = t.stomp().subscribe(t.queue)
    same(bodies(reader.exactly(50)), numbers(50), "everything sent before DISCONNECT")
    reader.cut()
    t.stomp().subscribe(t.queue).quiet()


@check(AMQ)
def core_stomp_header_escaping_and_crlf(t):
    c = t.stomp_socket()
    c.write(b"STOMP\r\naccept-version:1.2\r\nhost:localhost\r\n\r\n\0\r\n")
    c.take("CONNECTED")
    escaped = r"a\cb:x\cy\nz\r\\n"
    c.write(f"SEND\r\ndestination:{t.queue}\r\n{escaped}\r\npad: v \r\n\r\nline\r\n\0\r\n\r\n".encode())
    m = c.subscribe(t.queue).get()
    need(escaped in m.lines, f"header not escaped as sent: {m.lines}")
    same((m.headers.get("pad"), m.body), (" v ", b"line\r\n"), "padded header and body")


@check(AMQ)
def core_stomp_binary_body(t):
    body = b"\0\n\n" + ALL_BYTES * 1024 + b"\0"
    backend = t.stomppy().subscribe(t.queue)
    t.stomp().send(t.queue, body, {"content-length": len(body), **PERSISTENT})
    m = backend.get()
    same(m.headers.get("content-length"), str(len(body)), "content-length")
    need(m.body == body, "the body changed")


@check(AMQ)
def core_stomp_competing_consumers(t):
    workers, sender = [t.stomp().subscribe(t.queue) for _ in range(2)], t.stomppy()
    for worker in workers:
        worker.send(t.topic, "the subscription is settled once this has a receipt")
    for body in numbers(40):
        sender.send(t.queue, body)
    shares = [[int(m.body) for m in [w.get(), *w.drain("MESSAGE")]] for w in workers]
    same(sorted(shares[0] + shares[1]), list(range(40)), "each message exactly once")
    need(all(len(s) >= 10 and s == sorted(s) for s in shares), f"unfair or out of order: {shares}")


@check(AMQ)
def core_stomp_topic_fans_out_and_keeps_nothing(t):
    sender = t.stomp()
    sender.send(t.topic, "too early", PERSISTENT)
    a, b, on_queue = t.stomp().subscribe(t.topic), t.stomp().subscribe(t.topic), t.stomp().subscribe(t.queue)
    sender.send(t.topic, "both")
    same(bodies([a.get(), b.get()]), ["both", "both"], "fan-out")
    b.call("UNSUBSCRIBE", {"id": "s"})
    sender.send(t.topic, "one")
    same(bodies(a.exactly(1)), ["one"], "remaining subscriber")
    b.quiet()
    on_queue.quiet()


@check(AMQ)
def core_stomp_durable_subscription(t):
    t.durable(t.topic).disconnect()
    sender = t.stomp()
    for body in "ab":
        sender.send(t.topic, body, PERSISTENT)
    c = t.durable(t.topic, ack="client-individual")
    first = c.exactly(2)
    same(bodies(first), ["a", "b"], "backlog")
    c.ack(first[0])
    c.cut()
    c = t.durable(t.topic)
    same(bodies(c.exactly(1)), ["b"], "not acknowledged")
    c.call("UNSUBSCRIBE", {"id": "s"})  # only detaches
    sender.send(t.topic, "c", PERSISTENT)
    c.subscribe(t.topic, headers={"activemq.subscriptionName": "feed"})
    same(bodies([c.get()]), ["c"], "kept while detached")
    c.call("UNSUBSCRIBE", {"id": "s"})
    c.call("UNSUBSCRIBE", {"id": "s", "activemq.subscriptionName": "feed"})  # deletes
    c.disconnect()
    sender.send(t.topic, "d", PERSISTENT)
    t.durable(t.topic).quiet()


@check(AMQ)
def core_stomp_errors_name_the_frame(t):
    for command, headers in (("SEND", {}), ("SUBSCRIBE", {"destination": t.queue}),
                             ("COMMIT", {"transaction": "none"})):
        error = t.stomp().refused(command, headers)
        same(error.headers.get("receipt-id"), "bad", f"receipt-id of the ERROR for {command}")
        need(error.headers.get("message"), "ERROR has no message header")
    t.stomp_socket().refused("SEND", {"destination": t.queue}, "before CONNECT")
    owner, rival = t.stomp(headers={"client-id": t.name}), t.stomp_socket()
    rival.refused("CONNECT", {"accept-version": "1.2", "host": "localhost", "client-id": t.name})
    owner.subscribe(t.queue).quiet()


@check(why="STOMP 1.2 has the server close after ERROR, ActiveMQ stays connected")
def core_stomp12_error_closes_the_connection(t):
    c = t.stomp()
    c.refused("SEND")
    c.wait_closed(5)


# MQTT and STOMP together

@check(AMQ)
def core_bridge_telemetry_reaches_stomp(t):
    star = t.stomppy().subscribe(f"{t.topic}.*.temp")
    rest = t.stomppy().subscribe(f"{t.topic}.>")
    device = t.paho()
    for qos in range(3):
        device.publish(f"{t.name}/room{qos}/temp", ALL_BYTES, qos=qos)
    device.publish(f"{t.name}/room0/deep/temp", "deep")
    got = sorted((m.headers["destination"], m.headers.get("persistent") == "true", m.body == ALL_BYTES)
                 for m in star.exactly(3))
    same(got, [(f"{t.topic}.room{qos}.temp", qos > 0, True) for qos in range(3)], "name, persistent, intact")
    need(b"deep" in [m.body for m in rest.exactly(4)], "> missed the deeper topic")


@check(AMQ)
def core_bridge_commands_reach_mqtt(t):
    live = t.paho().subscribe(f"{t.name}/+/cmd")
    t.mqtt("away", clean=False).subscribe(f"{t.name}/#").disconnect()
    backend = t.stomppy()
    backend.send(f"{t.queue}.d1.cmd", "queues are not for MQTT", PERSISTENT)
    backend.send(f"{t.topic}.d1.cmd", "재시작", PERSISTENT)
    want = [(f"{t.name}/d1/cmd", "재시작".encode())]
    same([(m.topic, m.body) for m in live.exactly(1)], want, "connected device")
    same([(m.topic, m.body) for m in t.paho("away", clean=False).exactly(1)], want, "returning device")


@check(why="persistent to a durable subscriber must not be lost, ActiveMQ sends it at QoS 0")
def core_bridge_persistent_command_is_acknowledged(t):
    device = t.mqtt("d", clean=False).subscribe(t.name, 1)
    t.stomp().send(t.topic, "close valve", PERSISTENT)
    same(device.get(ack=False).qos, 1, "QoS")
    device.cut()
    same(bodies(t.mqtt("d", clean=False).exactly(1)), ["close valve"], "redelivery")


# ActiveMQ's STOMP dialect

@check(AMQ)
def jms_transactions(t):
    c, reader = t.stomp(), t.stomp().subscribe(t.queue, "client-individual")
    for name, end in (("dropped", "ABORT"), ("kept", "COMMIT")):
        c.call("BEGIN", {"transaction": name})
        for n in "12":
            c.send(t.queue, name + n, {"transaction": name, **PERSISTENT})
        reader.quiet()
        c.call(end, {"transaction": name})
    got = reader.exactly(2)
    same(bodies(got), ["kept1", "kept2"], "committed sends")
    for message, end in zip(got, ("COMMIT", "ABORT")):
        reader.call("BEGIN", {"transaction": end})
        reader.ack(message, {"transaction": end})
        reader.call(end, {"transaction": end})
    reader.cut()
    same(bodies(t.stomp().subscribe(t.queue).exactly(1)), ["kept2"], "only the aborted ACK is undone")


@check(AMQ)
def jms_selectors(t):
    selector = "temp > 30 AND (site IN ('a', 'b') OR site LIKE 'lab-%') AND muted IS NULL"
    c = t.stomp().subscribe(t.queue, headers={"selector": selector})
    samples = [{"temp": 31, "site": "a"}, {"temp": 4, "site": "a"}, {"temp": 100, "site": "lab-7"},
               {"temp": 40, "site": "c"}, {"temp": 40, "site": "b", "muted": "yes"}, {"site": "a"}]
    for n, headers in enumerate(samples):
        c.send(t.queue, str(n), headers)
    same(bodies(c.exactly(2)), ["0", "2"], "selected")
    same(bodies(t.stomp().subscribe(t.queue).exactly(4)), ["1", "3", "4", "5"], "left on the queue")
    t.stomp().refused("SUBSCRIBE", {"destination": t.queue, "id": "s", "selector": "temp = = 1"})


@check(AMQ)
def jms_prefetch_size(t):
    c = t.stomp()
    for body in numbers(6):
        c.send(t.queue, body)
    held = c.subscribe(t.queue, "client-individual", {"activemq.prefetchSize": 2}).exactly(2)
    c.ack(held[0])
    same(bodies(c.exactly(1)), ["2"], "one ACK makes room for one")
    same(bodies(t.stomp().subscribe(t.queue).exactly(3)), ["3", "4", "5"], "left for others")


@check(AMQ)
def jms_nack_goes_to_dlq(t):
    dead, c = dead_letters(t, t.name), t.stomp().subscribe(t.queue, "client-individual")
    c.send(t.queue, "transient", {"origin": t.name})
    c.send(t.queue, "poison", {"origin": t.name, **PERSISTENT})
    for m in c.exactly(2):
        c.ack(m, command="NACK")
    same([(m.body, m.headers["destination"], m.headers.get("original-destination")) for m in dead.exactly(1)],
         [(b"poison", DLQ, t.queue)], "dead letters")
    c.quiet()


@check(AMQ)
def jms_expires(t):
    c, now = t.stomp(), int(time.time() * 1000)
    for body, expires in (("stale", now + 1500), ("fresh", now + 600_000), ("forever", 0)):
        c.send(t.queue, body, {"expires": expires, "origin": t.name, **PERSISTENT})
    time.sleep(2)
    same([(m.body, m.headers.get("expires", "0")) for m in c.subscribe(t.queue).exactly(2)],
         [(b"fresh", str(now + 600_000)), (b"forever", "0")], "still valid")
    same(bodies(dead_letters(t, t.name).exactly(1)), ["stale"], "dead letters")


@check(AMQ)
def jms_message_groups(t):
    workers, sender = [t.stomp().subscribe(t.queue) for _ in range(2)], t.stomp()
    for worker in workers:
        worker.send(t.topic, "the subscription is settled once this has a receipt")
    for _ in range(3):
        for group in "abcdefghijklmnop":
            sender.send(t.queue, group, {"JMSXGroupID": group})
    shares = [bodies([w.get(), *w.drain("MESSAGE")]) for w in workers]
    same(sorted(shares[0] + shares[1]), sorted("abcdefghijklmnop" * 3), "each message exactly once")
    same(set(shares[0]) & set(shares[1]), set(), "groups split between consumers")
    workers[0].disconnect()
    sender.send(t.queue, "moved", {"JMSXGroupID": shares[0][0]})
    same(bodies(workers[1].exactly(1)), ["moved"], "the group moves when its owner leaves")


@check(AMQ)
def jms_exclusive_consumer(t):
    exclusive = {"activemq.exclusive": "true"}
    active = t.stomp().subscribe(t.queue, "client", exclusive)
    standby = t.stomp().subscribe(t.queue, "client", exclusive)
    for body in numbers(6):
        standby.send(t.queue, body)
    active.ack(active.exactly(6)[3])
    standby.quiet()
    active.cut()
    same(bodies(standby.exactly(2)), ["4", "5"], "after failover")


@check(AMQ)
def jms_temp_queue_request_reply(t):
    server = t.stomp().subscribe(t.queue)
    callers = {name: t.stomp().subscribe("/temp-queue/replies") for name in "ab"}
    for name, caller in callers.items():
        caller.send(t.queue, name, {"reply-to": "/temp-queue/replies", "correlation-id": name})
    for m in server.exactly(2):
        server.send(m.headers["reply-to"], m.body.upper(), {"correlation-id": m.headers["correlation-id"]})
    for name, caller in callers.items():
        same([(m.body.decode(), m.headers["correlation-id"], m.headers["destination"]) for m in caller.exactly(1)],
             [(name.upper(), name, "/temp-queue/replies")], f"replies to {name}")


@check(AMQ)
def jms_queue_browser(t):
    c = t.stomp()
    for body in "abc":
        c.send(t.queue, body, PERSISTENT)
    c.write(c.frame("SUBSCRIBE", {"destination": t.queue, "id": "look", "browser": "true"}))
    same([(m.body, m.headers.get("browser")) for m in c.exactly(4)],
         [(b"a", None), (b"b", None), (b"c", None), (b"", "end")], "browsed")
    same(bodies(t.stomp().subscribe(t.queue).exactly(3)), list("abc"), "browsing consumes nothing")


@check(AMQ)
def jms_virtual_topic_fed_by_mqtt(t):
    billing, alerts = (f"/queue/Consumer.{app}.VirtualTopic.{t.name}" for app in ("billing", "alerts"))
    t.stomp().subscribe(billing).disconnect()
    workers = [t.stomp().subscribe(alerts) for _ in range(2)]
    plain = t.stomp().subscribe(f"/topic/VirtualTopic.{t.name}")
    t.paho().publish(f"VirtualTopic/{t.name}", *numbers(10))
    same(bodies(plain.exactly(10)), numbers(10), "topic subscriber")
    same(sorted(bodies(m for w in workers for m in [w.get(), *w.drain("MESSAGE")])), numbers(10), "worker pool")
    same(bodies(t.stomp().subscribe(billing).exactly(10)), numbers(10), "application that was away")


@check(AMQ)
def jms_composite_destination(t):
    device, c = t.mqtt().subscribe(t.name), t.stomp()
    c.send(f"{t.queue}.a,{t.queue}.b,{t.topic}", "x", PERSISTENT)
    same(bodies(device.exactly(1)), ["x"], "topic part")
    c.subscribe_unconfirmed(f"{t.queue}.a,{t.queue}.b")
    same(sorted(m.headers["destination"] for m in c.exactly(2)), [f"{t.queue}.a", f"{t.queue}.b"], "queue parts")


@check(AMQ)
def jms_scheduled_delay(t):
    c, start = t.stomp().subscribe(t.queue), time.monotonic()
    c.send(t.queue, "later", {"AMQ_SCHEDULED_DELAY": 3000, **PERSISTENT})
    c.send(t.queue, "now", PERSISTENT)
    same(bodies([c.get(), c.get()]), ["now", "later"], "order")
    need(time.monotonic() - start > 2.4, "delivered early")
    c.quiet()


# MQTT 5

@check(MOSQ)
def mqtt5_session_expiry(t):
    for label, seconds in (("none", 0), ("short", 1), ("long", 300)):
        t.mqtt5(label, clean=False, session_expiry=seconds).subscribe(t.name).disconnect()
    t.mqtt5("revoked", clean=False, session_expiry=300).subscribe(t.name).disconnect(session_expiry=0)
    t.mqtt5().publish(t.name, "x")
    time.sleep(3.5)
    for label, kept in (("none", 0), ("short", 0), ("revoked", 0), ("long", 1)):
        device = t.mqtt5(label, clean=False)
        same(device.connack.present, kept, f"session present for {label}")
        device.exactly(kept)


@check(MOSQ)
def mqtt5_message_expiry(t):
    t.mqtt5("d", clean=False, session_expiry=300).subscribe(t.name).disconnect()
    sender = t.mqtt5()
    sender.publish(t.name, "stale", expiry=1, retain=True)
    sender.publish(t.name, "fresh", expiry=100)
    time.sleep(3)
    [m] = t.mqtt5("d", clean=False).exactly(1)
    same(m.body, b"fresh", "survivor")
    need(70 < m.props.get("expiry", 0) <= 98, f"remaining lifetime is {m.props.get('expiry')}")
    t.mqtt5().subscribe(t.name).quiet()


@check(MOSQ)
def mqtt5_will_delay(t):
    watcher = t.mqtt5().subscribe(t.name)

    def device(label):
        will = {"topic": t.name, "body": label, "props": {"will_delay": 4}}
        return t.mqtt5(label, clean=False, session_expiry=300, will=will)
    device("back").cut()
    t.mqtt5("back", clean=False, session_expiry=300)
    gone, start = device("gone"), time.monotonic()
    gone.cut()
    same(watcher.get().body, b"gone", "will")
    need(time.monotonic() - start > 2.9, "the will came early")
    watcher.quiet()


@check(MOSQ)
def mqtt5_shared_subscriptions(t):
    pool = [t.mqtt5().subscribe(f"$share/pool/{t.name}/+") for _ in range(2)]
    other, sender = t.mqtt5().subscribe(f"$share/other/{t.name}/+"), t.mqtt()
    for body in numbers(20):
        sender.publish(f"{t.name}/a", body)
    same([(m.topic, m.body.decode()) for m in other.exactly(20)],
         [(f"{t.name}/a", n) for n in numbers(20)], "a group of one")
    shares = [bodies([c.get(), *c.drain("PUBLISH")]) for c in pool]
    same(sorted(shares[0] + shares[1], key=int), numbers(20), "each message once in the group")


@check(MOSQ)
def mqtt5_topic_aliases(t):
    reader, device = t.mqtt5().subscribe(f"{t.name}/+"), t.mqtt5()
    need(device.connack.props.get("alias_max", 0) > 0, "no Topic Alias Maximum in CONNACK")
    for topic in (f"{t.name}/a", "", f"{t.name}/b", ""):
        device.publish(topic, "x", alias=1)
    same([(m.topic, m.props.get("alias")) for m in reader.exactly(4)],
         [(f"{t.name}/{end}", None) for end in "aabb"], "topics")
    stranger = t.mqtt5()
    stranger.write(stranger.publish_packet("", "x", alias=1))
    need(stranger.take("DISCONNECT").code in (0x82, 0x94), "wrong reason for an unknown alias")


@check(MOSQ)
def mqtt5_receive_maximum(t):
    device, sender = t.mqtt5(receive_max=2).subscribe(t.name), t.mqtt5()
    for body in numbers(5):
        sender.publish(t.name, body)
    held = [device.get(ack=False) for _ in range(2)]
    device.quiet()
    for m in held:
        device.ack(m)
    same(bodies(held + device.exactly(3)), numbers(5), "order")


@check(why="Mosquitto 2.0.11 overruns the window (MQTT-3.3.4-9), 2.0.20 passes")
def mqtt5_receive_maximum_holds_after_an_ack(t):
    device, sender = t.mqtt5(receive_max=2).subscribe(t.name), t.mqtt5()
    for body in numbers(5):
        sender.publish(t.name, body)
    oldest, _ = device.get(ack=False), device.get(ack=False)
    device.ack(oldest)
    same(device.get(ack=False).body, b"2", "one PUBACK makes room for one")
    device.quiet()


@check(MOSQ)
def mqtt5_properties_are_forwarded(t):
    sent = Properties(PacketTypes.PUBLISH)
    want = {"UserProperty": [("k", "1"), ("단위", "°C"), ("k", "2")], "ContentType": "text/plain",
            "ResponseTopic": f"{t.name}/reply", "CorrelationData": b"\0\xff", "PayloadFormatIndicator": 1}
    for name, value in want.items():
        setattr(sent, name, value)
    new, old = t.paho(protocol=MQTTv5).subscribe(t.name), t.paho().subscribe(t.name)
    t.paho(protocol=MQTTv5).publish(t.name, "21", properties=sent)
    [m] = new.exactly(1)
    same({name: getattr(m.props, name, None) for name in want}, want, "properties")
    same(bodies([m, *old.exactly(1)]), ["21", "21"], "bodies for MQTT 5 and 3.1.1")


@check(MOSQ)
def mqtt5_no_local(t):
    shy, echoing = t.mqtt5().subscribe(t.name, 1 | 4), t.mqtt5().subscribe(t.name)
    shy.publish(t.name, "shy")
    echoing.publish(t.name, "echoing")
    same(bodies(shy.exactly(1)), ["echoing"], "with no-local")
    same(bodies(echoing.exactly(2)), ["shy", "echoing"], "without")


@check(MOSQ)
def mqtt5_reason_codes(t):
    c = t.mqtt5().subscribe(t.name)
    same(c.unsubscribe(t.name).codes + c.unsubscribe(t.name).codes, [0, 0x11], "UNSUBACK, then no subscription")
    need(t.mqtt_socket(5).connect("").props.get("assigned_id"), "no Assigned Client Identifier")
    c.subscribe(t.name)
    t.mqtt5(will={"topic": t.name, "body": "asked for"}).disconnect(0x04)
    same(bodies(c.exactly(1)), ["asked for"], "DISCONNECT with will message")
    c.write(packet(0x36, b"\0\1x\0\1\0"))
    need(c.take("DISCONNECT").code in (0x81, 0x82), "wrong reason for QoS 3")
    c.wait_closed()


# What survives SIGKILL. At each `yield` the broker is killed and started on the same data.

def stream_until_killed(send):
    """Sends numbers until the broker dies; returns a function that tells how many it confirmed."""
    confirmed = []

    def run():
        try:
            while True:
                send(str(len(confirmed)))
                confirmed.append(1)
                time.sleep(0.002)
        except (Failed, OSError):
            pass
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while len(confirmed) < 50 and thread.is_alive():
        time.sleep(0.05)
    need(thread.is_alive(), f"the stream broke after {len(confirmed)} messages")
    return lambda: thread.join(WAIT) or len(confirmed)


def expect_stream(reader, confirmed):
    got = bodies([reader.get() for _ in range(confirmed)] + reader.drain("MESSAGE", 2 * QUIET))
    same(got, numbers(len(got)), "order")
    need(len(got) <= confirmed + 1, f"{len(got)} messages for {confirmed} confirmed and one in doubt")


@check(AMQ)
def crash_no_receipted_send_is_lost(t):
    c = t.stomp()
    confirmed = stream_until_killed(lambda body: c.send(t.queue, body, PERSISTENT))
    yield
    expect_stream(t.stomp().subscribe(t.queue), confirmed())


@check(AMQ)
def crash_no_acknowledged_publish_is_lost(t):
    t.durable(f"{t.topic}.>").disconnect()
    device = t.mqtt()
    confirmed = stream_until_killed(lambda body: device.publish(f"{t.name}/temp", body))
    yield
    expect_stream(t.durable(f"{t.topic}.>"), confirmed())


@check(AMQ)
def crash_acks_and_transactions_hold(t):
    c = t.stomp().subscribe(t.queue, "client-individual")
    for body in "abc":
        c.send(t.queue, body, {"tag": body, **PERSISTENT})
    c.ack(c.exactly(3)[1])
    for name in ("open", "committed"):
        c.call("BEGIN", {"transaction": name})
        c.send(t.queue, name, {"transaction": name, "tag": name, **PERSISTENT})
    c.call("COMMIT", {"transaction": "committed"})
    yield
    c = t.stomp().subscribe(t.queue, "client")
    got = c.exactly(3)
    same([(m.body.decode(), m.headers.get("tag")) for m in got],
         [(body, body) for body in ("a", "c", "committed")], "after the first crash")
    c.ack(got[1])
    c.send(t.queue, "new", PERSISTENT)
    yield
    same(bodies(t.stomp().subscribe(t.queue).exactly(2)), ["committed", "new"], "after the second crash")


@check(AMQ, MOSQ)
def crash_mqtt_session_survives(t):
    t.mqtt("d", clean=False).subscribe(f"{t.name}/+", 2).disconnect()
    sender = t.mqtt()
    for qos in (1, 2):
        sender.publish(f"{t.name}/cmd", f"before {qos}", qos)
    yield
    t.mqtt().publish(f"{t.name}/cmd", "between")
    yield
    same([(m.topic, m.body, m.qos) for m in t.mqtt("d", clean=False).exactly(3)],
         [(f"{t.name}/cmd", *m) for m in ((b"before 1", 1), (b"before 2", 2), (b"between", 1))], "backlog")


@check(MOSQ, why="ActiveMQ keeps retained messages and QoS 2 state in memory only")
def crash_retained_and_qos2_state_survive(t):
    t.mqtt("reader", clean=False).subscribe(f"{t.name}/meter", 2).disconnect()
    device = t.mqtt("d", clean=False)
    for topic, body in (("kept", "old"), ("kept", "new"), ("cleared", "x"), ("cleared", "")):
        device.publish(f"{t.name}/state/{topic}", body, retain=True)
    device.write(device.publish_packet(f"{t.name}/meter", "once", 2, id=77))
    device.answer("PUBREC", 77)
    yield
    same([(m.body, m.retain) for m in t.mqtt().subscribe(f"{t.name}/state/+").exactly(1)],
         [(b"new", True)], "retained")
    device = t.mqtt("d", clean=False)
    device.write(device.publish_packet(f"{t.name}/meter", "once", 2, id=77, dup=True))
    device.answer("PUBREC", 77)
    device.reply("PUBREL", 77)
    device.answer("PUBCOMP", 77)
    reader = t.mqtt("reader", clean=False)
    same((reader.connack.present, bodies(reader.exactly(1))), (1, ["once"]), "session present, deliveries")


if __name__ == "__main__":
    main(23000)
