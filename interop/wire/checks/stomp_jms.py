"""ActiveMQ's STOMP dialect."""
import time

from checks.common import DLQ, PERSISTENT, dead_letters, numbers
from wirelib import AMQ, bodies, check, need, same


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


@check(AMQ)
def jms_scheduled_repeat(t):
    c = t.stomp().subscribe(t.queue)
    c.send(t.queue, "tick", {"AMQ_SCHEDULED_DELAY": 100, "AMQ_SCHEDULED_PERIOD": 600, "AMQ_SCHEDULED_REPEAT": 2, **PERSISTENT})
    same(len({m.headers["message-id"] for m in c.exactly(3)}), 3, "copies with ids of their own")


@check(AMQ)
def jms_cut_aborts_a_transaction(t):
    c = t.stomp().subscribe(t.queue, "client")
    c.send(t.queue, "held", PERSISTENT)
    c.call("BEGIN", {"transaction": "t"})
    c.ack(c.get(), {"transaction": "t"})
    c.send(t.queue, "uncommitted", {"transaction": "t", **PERSISTENT})
    c.cut()
    same(bodies(t.stomp().subscribe(t.queue).exactly(1)), ["held"], "left")


@check(why="ActiveMQ refuses a NACK in a transaction")
def jms_ack_and_nack_again_after_abort(t):
    dead, c = dead_letters(t, t.name), t.stomp().subscribe(t.queue, "client-individual")
    for body in ("good", "poison"):
        c.send(t.queue, body, {"origin": t.name, **PERSISTENT})
    good, poison = c.exactly(2)
    for end in ("ABORT", "COMMIT"):
        c.call("BEGIN", {"transaction": "t"})
        c.ack(good, {"transaction": "t"})
        c.ack(poison, {"transaction": "t"}, "NACK")
        dead.quiet()
        c.call(end, {"transaction": "t"})
    same(bodies(dead.exactly(1)), ["poison"], "dead letters")
    c.cut()
    t.stomp().subscribe(t.queue).quiet()


@check(AMQ)
def jms_temporary_destinations_end_with_their_owner(t):
    server, caller = t.stomp().subscribe(t.queue), t.stomp().subscribe("/temp-topic/news")
    caller.send(t.queue, "x", {"reply-to": "/temp-topic/news"})
    remote = server.get().headers["reply-to"]
    need(remote.startswith("/remote-temp-topic/"), f"reply-to is {remote}")
    server.send(remote, "answer")
    same(caller.get().headers["destination"], "/temp-topic/news", "destination")
    caller.send(t.queue, "x", {"reply-to": "/temp-queue/r"})
    remote = server.get().headers["reply-to"]
    caller.disconnect()
    server.refused("SEND", {"destination": remote}, "late")


@check(why="ActiveMQ lets a STOMP client consume from another's temporary queue")
def jms_temporary_queue_is_private(t):
    spy = t.stomp().subscribe(t.queue)
    t.stomp().send(t.queue, "x", {"reply-to": "/temp-queue/r"})
    spy.refused("SUBSCRIBE", {"destination": spy.get().headers["reply-to"], "id": "spy"})


@check(AMQ)
def jms_selectors_on_topics_and_standard_headers(t):
    selector = {"selector": "JMSPriority > 4 AND JMSType = 'alarm' AND JMSCorrelationID = 'c'"}
    t.durable(t.topic, headers=selector).disconnect()
    c = t.stomp().subscribe(t.topic, headers=selector)
    for priority in (4, 5):
        c.send(t.topic, str(priority), {"priority": priority, "type": "alarm", "correlation-id": "c", **PERSISTENT})
    same(bodies(c.exactly(1) + t.durable(t.topic, headers=selector).exactly(1)), ["5", "5"], "plain, durable")


@check(why="ActiveMQ stops short of the end")
def jms_browser_reaches_any_depth(t):
    c = t.stomp()
    c.write(b"".join(c.frame("SEND", {"destination": t.queue, "n": n, **PERSISTENT}, n) for n in numbers(2500)))
    c.subscribe(t.queue, "client", {"browser": "true", "selector": "n >= 1000"})
    got = c.exactly(1501)
    same(bodies(got), numbers(2500)[1000:] + [""], "browsed")
    c.ack(got[0])
    c.call("UNSUBSCRIBE", {"id": "s"})
    same(bodies(c.subscribe(t.queue).exactly(2500)), numbers(2500), "browsing consumes nothing")


@check(AMQ)
def jms_no_local(t):
    shy = t.stomp().subscribe(t.topic, headers={"activemq.noLocal": "true"})
    shy.send(t.topic, "own")
    t.stomp().send(t.topic, "other")
    same(bodies(shy.exactly(1)), ["other"], "deliveries")


@check(why="the policy is in broker.yaml")
def jms_policy_nack_as_retry(t):
    queue = f"/queue/retry.{t.name}"
    dead, c = t.stomp().subscribe(f"/queue/DLQ.retry.{t.name}"), t.stomp().subscribe(queue, "client-individual")
    c.send(queue, "flaky", PERSISTENT)
    got, times = [], []
    for _ in range(3):
        got.append(c.get())
        times.append(time.monotonic())
        c.ack(got[-1], command="NACK")
    same([(m.headers["message-id"], m.headers.get("redelivered")) for m in got],
         [(got[0].headers["message-id"], flag) for flag in (None, "true", "true")], "deliveries")
    need(times[1] - times[0] > 0.25 and times[2] - times[1] > 0.5, f"no backoff: {times}")
    [m] = dead.exactly(1)
    same((m.body, m.headers.get("original-destination")), (b"flaky", queue), "dead letter")
    need(m.headers.get("dlqDeliveryFailureCause"), "the dead letter has no reason")
    c.quiet()


@check(why="the policy is in broker.yaml")
def jms_policy_limits_a_consumer_that_keeps_dying(t):
    queue = f"/queue/retry.{t.name}"
    t.stomp().send(queue, "fatal", PERSISTENT)
    for _ in range(3):
        c = t.stomp().subscribe(queue, "client")
        c.get()
        c.cut()
    t.stomp().subscribe(queue).quiet()
    same(bodies(t.stomp().subscribe(f"/queue/DLQ.retry.{t.name}").exactly(1)), ["fatal"], "dead letters")


@check(why="the policy is in broker.yaml")
def jms_policy_priority(t):
    queue, c = f"/queue/urgent.{t.name}", t.stomp()
    for body, priority in (("low", 1), ("first", 4), ("high", 9), ("second", 4)):
        c.send(queue, body, {"priority": priority, **PERSISTENT})
    same(bodies(c.subscribe(queue).exactly(4)), ["high", "first", "second", "low"], "order")
