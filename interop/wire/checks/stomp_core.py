"""STOMP 1.0, 1.1 and 1.2."""
import time

from checks.common import ALL_BYTES, PERSISTENT, numbers
from wirelib import AMQ, Failed, Silence, bodies, check, need, same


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


@check(AMQ)
def core_stomp10_needs_no_subscription_id(t):
    c = t.stomp("1.0")
    c.call("SUBSCRIBE", {"destination": f" {t.queue}", "ack": "client"})
    c.send(t.queue, "a", {"path": "c:\\temp"})
    m = c.get()
    same((m.headers.get("subscription"), m.headers["path"]), (None, "c:\\temp"), "headers")
    c.ack(m)
    c.call("UNSUBSCRIBE", {"destination": t.queue})
    c.send(t.name, "b")  # a bare name is a queue
    c.quiet()
    same(bodies(t.stomp().subscribe(t.queue).exactly(1)), ["b"], "left on the queue")


@check(AMQ)
def core_stomp_standard_headers(t):
    c = t.stomp().subscribe(t.queue)
    c.write(f"SEND\ndestination:{t.queue}\nk:first\nk:second\nmessage-id:mine\nredelivered:true\ntimestamp:5\npriority:12\n\ntext\0".encode())
    m = c.get()
    same([m.headers.get(k) for k in ("k", "redelivered", "timestamp", "priority", "expires", "persistent", "content-length")],
         ["first", None, "5", "9", "0", None, None], "headers")
    need(m.headers["message-id"] != "mine" and "k:second" not in m.lines, f"kept too much: {m.lines}")
    c.trickle(c.frame("SEND", {"destination": t.queue, "content-length": 0}))
    m = c.get()
    same((m.headers.get("content-length"), m.headers["priority"], m.body), ("0", "4", b""), "empty bytes")


@check(AMQ)
def core_stomp_one_message_on_two_subscriptions(t):
    for version in ("1.1", "1.2"):
        c = t.stomp(version)
        for id in "ab":
            c.subscribe(t.topic + version[-1], "client-individual", id=id)
        c.send(t.topic + version[-1], "x", PERSISTENT)
        got = c.exactly(2)
        same(sorted(m.headers["subscription"] for m in got), ["a", "b"], "subscriptions")
        for m in got:
            c.ack(m)


@check(why="ActiveMQ withholds the backlog of a wildcard subscription with a receipt")
def core_stomp_queue_wildcards(t):
    c = t.stomp()
    c.send(f"{t.queue}.old", "before", PERSISTENT)
    c.subscribe(f"{t.queue}.>", "client")
    c.send(f"{t.queue}.new.deep", "after", PERSISTENT)
    got = c.exactly(2)
    same([(m.headers["destination"], m.body) for m in got], [(f"{t.queue}.old", b"before"), (f"{t.queue}.new.deep", b"after")], "messages")
    c.ack(got[1])
    c.cut()
    t.stomp().subscribe(f"{t.queue}.>").quiet()


@check(why="ActiveMQ passes over a subscriber that came before the pattern's first use")
def core_stomp_send_to_a_wildcard(t):
    topic = f"/topic/{t.name}"
    covered, other = t.stomp().subscribe(f"{topic}.eu"), t.stomp().subscribe(f"{topic}.eu.deep")
    t.stomp().send(f"{topic}.*", "to all", PERSISTENT)
    same([(m.headers["destination"], m.body) for m in covered.exactly(1)], [(f"{topic}.*", b"to all")], "messages")
    other.quiet()


@check(AMQ)
def core_stomp_unsubscribe_returns_what_was_held(t):
    c = t.stomp().subscribe(t.queue, "client")
    for body in "ab":
        c.send(t.queue, body, PERSISTENT)
    c.exactly(2)
    c.call("UNSUBSCRIBE", {"id": "s"})
    same([(m.body, m.headers.get("redelivered")) for m in c.subscribe(t.queue).exactly(2)], [(b"a", "true"), (b"b", "true")], "returned")
