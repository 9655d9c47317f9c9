"""MQTT 3.1 and 3.1.1."""
import time

from paho.mqtt.client import MQTTv31

from checks.common import ALL_BYTES, numbers
from wirelib import AMQ, MOSQ, WAIT, Silence, bodies, check, need, same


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


@check(MOSQ, why="ActiveMQ splits names at a comma, cuts them at ? and trims them")
def core_mqtt_topics_arrive_unchanged(t):
    reader, device = t.mqtt().subscribe(f"{t.name}/#"), t.mqtt()
    topics = [t.name + end for end in ("", "/", "//a", "/a,b", "/a?x=1", "/a ", "/v1.2", "/*", "/>/a*b", "/거실 😀")]
    for topic in topics:
        device.publish(topic, "x")
    same([m.topic for m in reader.exactly(len(topics))], topics, "topics")


@check(MOSQ, why="ActiveMQ drops what MQTT sends to a $ topic")
def core_mqtt_leading_wildcard_skips_dollar_topics(t):
    device = t.mqtt()
    device.publish(f"$app/{t.name}", "kept", retain=True)
    wild, named = t.mqtt().subscribe(f"+/{t.name}"), t.mqtt().subscribe(f"$app/{t.name}")
    device.publish(f"$app/{t.name}", "live")
    same(bodies(named.exactly(2)), ["kept", "live"], "by name")
    wild.quiet()


@check(AMQ, MOSQ)
def core_mqtt_packets_may_arrive_in_any_pieces(t):
    c = t.mqtt_socket()
    c.write(c.connect_packet(t.client_id()) + c.subscribe_packet(1, [(t.name, 1)]) + c.publish_packet(t.name, "early", 1, 2))
    same([c.take("CONNACK", "SUBACK", "PUBACK").kind for _ in range(3)], ["CONNACK", "SUBACK", "PUBACK"], "answers")
    c.trickle(c.publish_packet(t.name, "slow" * 40, 1, 3))
    c.answer("PUBACK", 3)
    large = ALL_BYTES * 20_000
    c.publish(t.name, large)
    need([m.body for m in c.exactly(3)] == [b"early", b"slow" * 40, large], "a body changed")


@check(MOSQ, why="ActiveMQ reorders them")
def core_mqtt_order_holds_across_topics(t):
    reader, device = t.mqtt("r", clean=False).subscribe(f"{t.name}/kept/+"), t.mqtt()
    ids = range(1, 301)
    device.write(b"".join(device.publish_packet(f"{t.name}/{'kept' if n % 3 else 'lost'}/{n % 7}", str(n), 1, n) for n in ids))
    same([device.take("PUBACK").id for _ in ids], list(ids), "PUBACKs")
    same(bodies(reader.exactly(200)), [str(n) for n in ids if n % 3], "deliveries")


@check(AMQ, MOSQ)
def core_mqtt_subscribing_again_replaces(t):
    device = t.mqtt()
    device.publish(t.name, "kept", 2, retain=True)
    c = t.mqtt().subscribe(t.name, 2)
    same((c.get().qos, c.subscribe(t.name, 0).get().qos), (2, 0), "QoS of the retained message")
    device.publish(t.name, "live", 2)
    same([(m.body, m.qos) for m in c.exactly(1)], [(b"live", 0)], "one copy, at the new QoS")


@check(MOSQ, why="ActiveMQ sends retained messages to a resumed session again")
def core_mqtt_retained_will_and_resumed_session(t):
    watcher = t.mqtt().subscribe(t.name)
    t.mqtt(will={"topic": t.name, "body": "offline", "qos": 1, "retain": True}).cut()
    watcher.get()
    late = t.mqtt("late", clean=False).subscribe(t.name)
    same([(m.body, m.retain) for m in late.exactly(1)], [(b"offline", True)], "retained will")
    late.disconnect()
    t.mqtt("late", clean=False).quiet()


@check(MOSQ, why="ActiveMQ keeps no QoS 2 state by packet id")
def core_mqtt_qos2_packet_id_is_free_after_pubrel(t):
    reader, device = t.mqtt().subscribe(t.name, 2), t.mqtt("d", clean=False)
    for body in "abc":
        device.write(device.publish_packet(t.name, body, 2, 9) + device.publish_packet(t.name, body, 2, 9, dup=True))
        device.answer("PUBREC", 9)
        device.answer("PUBREC", 9)
        device.reply("PUBREL", 9)
        device.answer("PUBCOMP", 9)
    same(bodies(reader.exactly(3)), list("abc"), "deliveries")


@check(why="Mosquitto 2.0.11 reuses a packet id that is in flight (MQTT-2.3.1-2)")
def core_mqtt_packet_ids_wrap_around_one_that_is_held(t):
    reader, device, count = t.mqtt("r", clean=False).subscribe(t.name), t.mqtt(), 66_000
    device.publish(t.name, "held")
    held = reader.get(ack=False)
    for start in range(0, count, 500):
        device.write(b"".join(device.publish_packet(t.name, str(start + n), 1, n + 1) for n in range(500)))
        for _ in range(500):
            device.take("PUBACK")
    for n in range(count):
        try:
            m = reader.get(ack=False, wait=2 if held else WAIT)
        except Silence:  # a broker may wait for the id to come free
            need(held, f"stopped after {n} messages")
            reader.ack(held)
            held, m = None, reader.get(ack=False)
        need(m.body == b"%d" % n and not (held and m.id == held.id), f"message {n} is {m.body} with id {m.id}")
        reader.ack(m)
