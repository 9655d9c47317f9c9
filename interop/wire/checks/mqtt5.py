"""MQTT 5."""
import time

from paho.mqtt.client import MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from checks.common import numbers
from wirelib import MOSQ, bodies, check, need, packet, same, u16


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


def subscribe_codes(c, *filters, **props):
    id = c.next_id()
    c.write(c.subscribe_packet(id, filters, **props))
    return c.answer("SUBACK", id).codes


@check(MOSQ)
def mqtt5_subscription_identifiers(t):
    sender = t.mqtt5()
    sender.publish(f"{t.name}/a", "kept", retain=True)
    c = t.mqtt5("d", clean=False, session_expiry=300).subscribe(f"{t.name}/a", subscription_id=7)
    same(c.get().props.get("subscription_id"), [7], "on a retained message")
    c.subscribe(f"{t.name}/b/+", subscription_id=268_435_455).subscribe(f"{t.name}/c").disconnect()
    for end in ("a", "b/x", "c"):
        sender.publish(f"{t.name}/{end}", "x")
    same([m.props.get("subscription_id") for m in t.mqtt5("d", clean=False).exactly(3)],
         [[7], [268_435_455], None], "after a reconnect")


@check(MOSQ)
def mqtt5_overlapping_subscriptions_are_all_named(t):
    c = t.mqtt5().subscribe(f"{t.name}/+", subscription_id=1).subscribe(f"{t.name}/#", subscription_id=2)
    t.mqtt5().publish(f"{t.name}/a", "x")
    same(sorted(id for m in [c.get(), *c.drain("PUBLISH")] for id in m.props["subscription_id"]), [1, 2], "identifiers")


@check(why="Mosquitto 2.0.11 sends a retained message that it should withhold")
def mqtt5_retain_options(t):
    as_published, if_new, never = 8, 16, 32
    sender = t.mqtt5()
    sender.publish(t.name, "old", retain=True)
    faithful = t.mqtt5().subscribe(t.name, 1 | as_published | never)
    once = t.mqtt5().subscribe(t.name, 1 | if_new).subscribe(t.name, 1 | if_new)
    shared = t.mqtt5().subscribe(f"$share/g/{t.name}")
    sender.publish(t.name, "new", retain=True)
    same([(m.body, m.retain) for m in faithful.exactly(1)], [(b"new", True)], "retain as published")
    same([(m.body, m.retain) for m in once.exactly(2)], [(b"old", True), (b"new", False)], "only if new")
    same(bodies(shared.exactly(1)), ["new"], "a shared subscription gets no retained message")


@check(why="Mosquitto 2.0.11 stalls behind a message that does not fit")
def mqtt5_maximum_packet_size(t):
    c, sender = t.mqtt5("d", clean=False, session_expiry=300, max_packet=100, receive_max=1).subscribe(t.name, 2), t.mqtt5()
    for qos in range(3):
        sender.publish(t.name, "x" * 100, qos)
        sender.publish(t.name, f"small {qos}", qos)
    same(bodies(c.exactly(3)), [f"small {qos}" for qos in range(3)], "what fits")
    c.disconnect()
    t.mqtt5("d", clean=False).quiet()


@check(MOSQ)
def mqtt5_aliases_from_the_broker_stay_in_range(t):
    c, sender, known, got = t.mqtt5(alias_max=2).subscribe(f"{t.name}/+"), t.mqtt5(), {}, []
    topics = [f"{t.name}/{end}" for end in "abcabc"]
    for topic in topics:
        sender.publish(topic, "x")
    for m in c.exactly(6):
        alias = m.props.get("alias")
        need(alias in (None, 1, 2), f"alias {alias}")
        known[alias] = m.topic or known[alias]
        got.append(known[alias])
    same(got, topics, "topics")


@check(why="Mosquitto 2.0.11 closes a connection that is taken over, or silent, without a reason")
def mqtt5_the_broker_says_why_it_disconnects(t):
    old, silent = t.mqtt5("d"), t.mqtt5(keepalive=1)
    t.mqtt5("d")
    same([old.take("DISCONNECT").code, silent.take("DISCONNECT").code], [0x8E, 0x8D], "takeover, keep-alive")
    old.wait_closed()
    silent.wait_closed()


@check(why="Mosquitto 2.0.11 drops the connection at a bad filter")
def mqtt5_refusals_that_keep_the_connection(t):
    c = t.mqtt5()
    same(subscribe_codes(c, ("a/#/b", 1), (t.name, 2), ("$share//a", 0), ("a+", 0)), [0x8F, 2, 0x8F, 0x8F], "SUBACK")
    same(c.unsubscribe("#/a").codes, [0x8F], "UNSUBACK")
    for qos, kind in ((1, "PUBACK"), (2, "PUBREC")):
        c.write(c.publish_packet(f"$SYS/{t.name}", "forged", qos, 5))
        same(c.answer(kind, 5).code, 0x87, f"{kind} for a $SYS topic")
    c.publish(t.name, "x", 2)
    same(bodies(c.exactly(1)), ["x"], "afterwards")


@check(MOSQ)
def mqtt5_refusing_pubrec_ends_the_delivery(t):
    c, sender = t.mqtt5("d", clean=False, session_expiry=300, receive_max=1).subscribe(t.name, 2), t.mqtt5()
    for body in "ab":
        sender.publish(t.name, body, 2)
    c.write(packet(0x50, u16(c.get(ack=False).id) + b"\x80"))
    same(bodies(c.exactly(1)), ["b"], "the next message")
    same(c.drain("PUBREL"), [], "PUBREL after a refusal")
    c.disconnect()
    t.mqtt5("d", clean=False).quiet()


@check(why="Mosquitto 2.0.11 overruns the window (MQTT-3.3.4-9)")
def mqtt5_receive_maximum_covers_qos2_and_redelivery(t):
    session = {"clean": False, "session_expiry": 300}
    c, sender = t.mqtt5("d", **session).subscribe(t.name, 2), t.mqtt5()
    for body in "abc":
        sender.publish(t.name, body, 2)
    first = [c.get(ack=False) for _ in range(3)]
    c.cut()
    c = t.mqtt5("d", receive_max=1, **session)
    for before in first:
        m = c.get(ack=False)
        same((m.body, m.id, m.dup), (before.body, before.id, True), "redelivery")
        c.reply("PUBREC", m.id)
        c.answer("PUBREL", m.id)
        c.quiet(0.3)
        c.reply("PUBCOMP", m.id)


@check(MOSQ)
def mqtt5_will_keeps_its_properties(t):
    watcher = t.mqtt5().subscribe(t.name)
    props = {"format": 1, "content_type": b"text/plain", "response_topic": b"a/b", "correlation": b"\0", "user": [(b"k", b"v")]}
    device = t.mqtt5(will={"topic": t.name, "body": "gone", "qos": 1, "props": {**props, "expiry": 2}})
    time.sleep(2.5)  # the expiry counts from the will's publication
    device.cut()
    got = watcher.get().props
    need(got.pop("expiry") in (1, 2), "wrong lifetime")
    same(got, props, "properties")


@check(why="Mosquitto 2.0.11 loses a delayed will when its session ends")
def mqtt5_end_of_session_cuts_the_will_delay_short(t):
    watcher = t.mqtt5().subscribe(t.name)
    for label, seconds in (("none", 0), ("short", 1), ("wiped", 300)):
        t.mqtt5(label, session_expiry=seconds, will={"topic": t.name, "body": label, "props": {"will_delay": 300}}).cut()
    t.mqtt5("wiped")
    same(sorted(bodies(watcher.exactly(3))), ["none", "short", "wiped"], "wills")


@check(MOSQ)
def mqtt5_clean_start_may_begin_a_lasting_session(t):
    t.mqtt5("d", clean=False, session_expiry=300).subscribe(f"{t.name}/old").disconnect()
    c = t.mqtt5("d", session_expiry=300)
    same(c.connack.present, 0, "session present")
    c.subscribe(f"{t.name}/new").disconnect()
    for end in ("old", "new"):
        t.mqtt5().publish(f"{t.name}/{end}", end)
    c = t.mqtt5("d", clean=False)
    same(bodies(c.exactly(1)), ["new"], "backlog")
    c.disconnect()
    same(t.mqtt5("d", clean=False).connack.present, 0, "after a connection with no expiry")


@check(why="Mosquitto queues a share for members that are away")
def mqtt5_shared_subscription_feeds_who_is_online(t):
    session, share, sender = {"clean": False, "session_expiry": 300}, f"$share/g/{t.name}", t.mqtt5()
    for label in "ab":
        t.mqtt5(label, **session).subscribe(share, subscription_id=3).disconnect()
    for body in "01":
        sender.publish(t.name, body)
    a = t.mqtt5("a", **session)
    for body in "23":
        sender.publish(t.name, body)
    same([(m.body.decode(), m.props.get("subscription_id")) for m in a.exactly(4)], [(n, [3]) for n in numbers(4)], "online member")
    a.disconnect()
    passing = t.mqtt5().subscribe(share)
    sender.publish(t.name, "dropped")
    passing.get(ack=False)
    passing.cut()
    b = t.mqtt5("b", **session)
    same(bodies(b.exactly(1)), ["dropped"], "what a member that is gone left unacknowledged")
    same(b.unsubscribe(share).codes, [0], "UNSUBACK")
    t.mqtt5("a").disconnect()
    sender.publish(t.name, "for no one")
    b.subscribe(share).quiet()


@check(why="ActiveMQ has no MQTT 5, Mosquitto no STOMP")
def mqtt5_request_and_response_with_stomp(t):
    backend, device = t.stomp().subscribe(f"{t.topic}.ask"), t.mqtt5().subscribe(f"{t.name}/answer")
    device.publish(f"{t.name}/ask", "?", response_topic=f"{t.name}/answer", correlation=b"\0\xff", content_type="a/b",
                   user=[("site", "a:b\n")], expiry=100)
    m = backend.get()
    same([m.headers.get(k) for k in ("reply-to", "content-type", "site")], [f"{t.topic}.answer", "a/b", "a:b\n"], "headers")
    need(0 < int(m.headers["expires"]) / 1000 - time.time() <= 100, "wrong expiry")
    backend.subscribe("/temp-queue/r", id="r")
    backend.send(m.headers["reply-to"], "!", {"correlation-id": m.headers["correlation-id"], "reply-to": "/temp-queue/r", "단위": "°C"})
    props = device.get().props
    same((props["correlation"], props["user"], props["format"]), (b"\0\xff", [("단위".encode(), "°C".encode())], 1), "properties")
    device.publish(props["response_topic"], "thanks")
    same([(m.body, m.headers["destination"]) for m in backend.exactly(1)], [(b"thanks", "/temp-queue/r")], "answer to a temporary queue")
