"""Bad input gets the protocol's own error and a closed connection, and harms no one else."""
from checks.common import PERSISTENT
from wirelib import Failed, bodies, check, need, packet, same, varint


def bad_mqtt5_packets(c):
    """Yields a name, the bytes, and the reason code that they must get."""
    yield "reserved packet type", packet(0x00), 0x81
    yield "five bytes of length", b"\x30\x80\x80\x80\x80\x00", 0x81
    yield "over the size limit, by its header alone", b"\x30" + varint(200 << 20), 0x95
    yield "a packet that only a broker sends", packet(0xD0), 0x82
    yield "second CONNECT", c.connect_packet("again"), 0x82
    yield "AUTH without a method", packet(0xF0), 0x82
    yield "PINGREQ with a body", packet(0xC0, b"x"), 0x81
    yield "SUBSCRIBE without its options", packet(0x82, b"\0\1\0\0\1a"), 0x81
    yield "SUBSCRIBE without a filter", c.subscribe_packet(1, []), 0x82
    yield "no-local on a shared subscription", c.subscribe_packet(1, [("$share/g/a", 4)]), 0x82
    yield "wildcard in a topic", c.publish_packet("a/#", "x"), 0x90
    yield "topic that is not UTF-8", c.publish_packet(b"\xff", "x"), 0x81
    yield "packet id 0", c.publish_packet("a", "x", 1, 0), 0x82
    yield "alias 0", c.publish_packet("a", "x", alias=0), 0x94
    yield "alias over the maximum", c.publish_packet("a", "x", alias=65535), 0x94
    yield "text that is not UTF-8", c.publish_packet("a", b"\xff", format=1), 0x99
    yield "1,001 user properties", c.publish_packet("a", "x", user=[("k", "v")] * 1001), 0x95
    yield "a session expiry that CONNECT did not have", packet(0xE0, b"\0" + c.props({"session_expiry": 5})), 0x82


@check(why="the reason codes are ours where the specification leaves a choice")
def mqtt5_bad_packets(t):
    watcher, names = t.mqtt5().subscribe(t.name), []
    for name, data, code in bad_mqtt5_packets(watcher):
        c = t.mqtt5(will={"topic": t.name, "body": name})
        c.write(data)
        goodbye = c.take("DISCONNECT")
        same(goodbye.code, code, name)
        need(goodbye.props.get("reason_string"), f"{name}: no reason string")
        c.wait_closed()
        names.append(name)
    same(sorted(bodies(watcher.exactly(len(names)))), sorted(names), "wills")


@check(why="the reason codes are ours where the specification leaves a choice")
def mqtt5_bad_connects(t):
    for options, code in (({"auth_method": "SCRAM-SHA-1"}, 0x8C), ({"receive_max": 0}, 0x82),
                          ({"will": {"topic": "a/+", "body": "x"}}, 0x90), ({"will": {"topic": "$SYS/x", "body": "x"}}, 0x87)):
        c = t.mqtt_socket(5)
        same(c.connect(t.client_id(), **options).code, code, f"CONNACK for {options}")
        c.wait_closed()


@check(why="the limits are ours")
def core_mqtt_bad_input_closes(t):
    for data in (packet(0xC0), b"GET / HTTP/1.1\r\n", b"\x10" + varint(257 << 10), packet(0x10, b"\0\4MQTT\4\3\0\0\0\0")):
        c = t.mqtt_socket()
        c.write(data)
        same(c.wait_closed(5), [], f"answer to {data} before CONNECT")
    for data in (packet(0x80, b"\0\1\0\1a\0"), packet(0x82, b"\0\1\0\1a\3"), packet(0x40, b"\0"), b"\x30" + varint(101 << 20)):
        c = t.mqtt()
        c.write(c.publish_packet(t.name, "before", 1, 1) + data)
        need({p.kind for p in c.wait_closed(5)} <= {"PUBACK"}, f"an answer to {data}")


@check(why="the limits are ours")
def core_stomp_bad_frames(t):
    send = f"SEND\nreceipt:bad\ndestination:{t.queue}\n"
    subscribe = f"SUBSCRIBE\nreceipt:bad\nid:1\ndestination:{t.queue}\n"
    frames = ["HELLO\n\n", "CONNECT\naccept-version:1.2\n\n", send + "a:\\t\n\n", send + "no colon\n\n", send + "a:b\n" * 1001 + "\n",
              send + "content-length:1\n\nab", send + "content-length:x\n\n", send + f"content-length:{101 << 20}\n\n",
              send + "priority:x\n\n", send + "expires:soon\n\n", send + "transaction:none\n\n", send + "AMQ_SCHEDULED_DELAY:x\n\n",
              "SEND\ndestination:/queue/\n\n", "SEND\ndestination:/remote-temp-queue/gone\n\n",
              subscribe + "ack:sometimes\n\n", subscribe + "activemq.prefetchSize:x\n\n", subscribe + "activemq.subscriptionName:d\n\n",
              subscribe.replace("receipt:bad\n", "") + "\n\0" + subscribe + "\n", "UNSUBSCRIBE\nid:none\n\n", "ACK\nid:none\n\n",
              "NACK\n\n", "BEGIN\n\n", "BEGIN\ntransaction:t\n\n\0BEGIN\ntransaction:t\n\n", "ABORT\ntransaction:none\n\n"]
    for frame in frames:
        c = t.stomp(headers={"client-id": t.client_id()})
        c.write(frame.encode() + b"\0")
        try:
            error = c.take("ERROR", "RECEIPT", wait=5)
        except Failed as failure:
            raise Failed(f"{frame!r:.100}: {failure}") from None
        need(error.kind == "ERROR" and error.headers.get("message"), f"{frame!r:.100} got {error.lines}")
        c.wait_closed()
    t.stomp().subscribe(t.queue).quiet()


@check(why="ActiveMQ stays connected")
def core_stomp_frames_before_a_bad_one_count(t):
    c = t.stomp()
    c.write(c.frame("SEND", {"destination": t.queue, "receipt": "good", **PERSISTENT}, "good") + b"BAD\n\n\0" +
            c.frame("SEND", {"destination": t.queue}, "too late"))
    same([c.take("RECEIPT", "ERROR").kind for _ in range(2)], ["RECEIPT", "ERROR"], "answers")
    c.wait_closed()
    same(bodies(t.stomp().subscribe(t.queue).exactly(1)), ["good"], "stored")


@check(why="the limits are ours")
def core_limits_before_login(t):
    silent = [t.mqtt_socket(), t.stomp_socket()]
    c = t.stomp_socket()
    c.write(b"CONNECT\ncontent-length:300000\n\n")
    c.take("ERROR")
    c.wait_closed()
    t.stomp_socket().refused("CONNECT", {"accept-version": "1.2", "heart-beat": "often"})
    silent[1].take("ERROR", wait=15)
    for c in silent:
        c.wait_closed()
