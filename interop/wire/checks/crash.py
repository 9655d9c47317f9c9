"""What survives SIGKILL. At each `yield` the broker is killed and started on the same data."""
import threading
import time

from checks.common import PERSISTENT, numbers
from wirelib import AMQ, MOSQ, QUIET, WAIT, Failed, bodies, check, need, same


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


@check(why="ActiveMQ Classic does not know _AMQ_DUPL_ID")
def crash_duplicate_ids_are_remembered(t):
    def send(*ids):
        c = t.stomp()
        for id in ids:
            c.send(t.queue, id, {"_AMQ_DUPL_ID": t.name + id, **PERSISTENT})
    send("consumed", "waiting", "waiting")
    c = t.stomp().subscribe(t.queue, "client-individual")
    c.ack(c.exactly(2)[0])
    yield
    send("consumed", "waiting", "new")
    yield
    send("new")
    same(bodies(t.stomp().subscribe(t.queue).exactly(2)), ["waiting", "new"], "stored")


@check(MOSQ, why="ActiveMQ keeps QoS 2 state in memory only")
def crash_deliveries_in_flight_keep_their_packet_ids(t):
    device, sender = t.mqtt("d", clean=False).subscribe(t.name, 2), t.mqtt()
    for body, qos in (("done", 1), ("received", 2), ("sent", 2), ("unacknowledged", 1)):
        sender.publish(t.name, body, qos)
    device.get()
    received, *held = [device.get(ack=False) for _ in range(3)]
    device.reply("PUBREC", received.id)
    device.answer("PUBREL", received.id)
    yield
    device = t.mqtt("d", clean=False)
    device.answer("PUBREL", received.id)
    device.reply("PUBCOMP", received.id)
    same([(m.body, m.id, m.dup) for m in device.exactly(2)], [(m.body, m.id, True) for m in held], "redelivery")


@check(AMQ)
def crash_scheduled_message_survives(t):
    t.stomp().send(t.queue, "later", {"AMQ_SCHEDULED_DELAY": 8000, **PERSISTENT})
    yield
    same(bodies(t.stomp().subscribe(t.queue).exactly(1)), ["later"], "delivered")


@check(why="Mosquitto queues a share for each member")
def crash_shared_subscription_survives(t):
    session = {"clean": False, "session_expiry": 300}
    t.mqtt5("d", **session).subscribe(f"$share/g/{t.name}").disconnect()
    t.mqtt5().publish(t.name, "before", user=[("k", "v")])
    yield
    t.mqtt5().publish(t.name, "after")
    same([(m.body, m.props.get("user")) for m in t.mqtt5("d", **session).exactly(2)],
         [(b"before", [(b"k", b"v")]), (b"after", None)], "backlog")
