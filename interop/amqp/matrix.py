"""matrix.py PROTOCOL subscribe|send|receive HOST:PORT: one stock client's part in the test of each protocol against each.

A received message is printed as one line, in the same words whichever protocol brought it. Matrix.java does so for JMS.
"""
import queue
import sys

import paho.mqtt.client as paho
import proton
import stomp
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from proton.reactor import Container, DurableSubscription
from proton.utils import BlockingConnection

BODIES = ["žluť 😀", b"\x00\xff\n\x80"]
EXPECTED = 4 * len(BODIES)
PATIENCE = 30


def show(is_text, body, persistent, properties, correlation, reply):
    print("text" if is_text else "bytes", body.hex(), "persistent" if persistent else "transient",
          f"from={properties['from']} size={int(properties['size'])} correlation={correlation} reply={reply}")


def amqp(action, host, port):
    container = Container()
    container.container_id = "amqp"
    connection = BlockingConnection(f"{host}:{port}", timeout=PATIENCE, container=container)
    if action == "send":
        sender = connection.create_sender("topic://matrix.all")
        for body in BODIES:
            sender.send(proton.Message(body=body, inferred=True, durable=True, properties={"from": "amqp", "size": 7},
                                       correlation_id="order-1", reply_to="topic://replies.here"))
    else:
        receiver = connection.create_receiver("topic://matrix.all", name="s", options=DurableSubscription())
        for _ in range(EXPECTED if action == "receive" else 0):
            m = receiver.receive()
            receiver.accept()
            is_text = isinstance(m.body, str)
            show(is_text, m.body.encode() if is_text else m.body, m.durable, m.properties, m.correlation_id,
                 m.reply_to.removeprefix("topic://"))
    connection.close()


def stomp_(action, host, port):
    frames = queue.Queue()

    class Listener(stomp.ConnectionListener):
        on_message = on_receipt = on_error = staticmethod(frames.put)

    connection = stomp.Connection12([(host, port)], auto_decode=False, auto_content_length=False)
    connection.set_listener("", Listener())
    connection.connect(wait=True, headers={"client-id": "stomp"})
    if action == "send":
        for body in BODIES:
            headers = {"persistent": "true", "from": "stomp", "size": "7", "correlation-id": "order-1",
                       "reply-to": "/topic/replies.here", "receipt": "sent"}
            if isinstance(body, bytes):
                headers["content-length"] = len(body)
            connection.send("/topic/matrix.all", body, headers=headers)
            assert frames.get(timeout=PATIENCE).cmd == "RECEIPT"
    elif action == "subscribe":
        connection.subscribe("/topic/matrix.all", "s", headers={"activemq.subscriptionName": "s", "receipt": "subscribed"})
        assert frames.get(timeout=PATIENCE).cmd == "RECEIPT"
    else:
        connection.subscribe("/topic/matrix.all", "s", headers={"activemq.subscriptionName": "s"})
        for _ in range(EXPECTED):
            frame = frames.get(timeout=PATIENCE)
            h = frame.headers
            show("content-length" not in h, frame.body, h.get("persistent") == "true", h, h["correlation-id"],
                 h["reply-to"].removeprefix("/topic/"))
    connection.disconnect()


def mqtt(action, host, port):
    events = queue.Queue()
    client = paho.Client("mqtt-sender" if action == "send" else "mqtt", protocol=paho.MQTTv5)
    client.on_message = lambda _client, _data, m: events.put(m)
    client.on_subscribe = client.on_publish = lambda *_: events.put(None)
    session = Properties(PacketTypes.CONNECT)
    session.SessionExpiryInterval = 3600
    client.connect(host, port, clean_start=False, properties=session)
    client.loop_start()
    if action == "send":
        for body in BODIES:
            p = Properties(PacketTypes.PUBLISH)
            p.PayloadFormatIndicator, p.CorrelationData, p.ResponseTopic = int(isinstance(body, str)), b"order-1", "replies/here"
            p.UserProperty = [("from", "mqtt"), ("size", "7")]
            client.publish("matrix/all", body, qos=1, properties=p)
            events.get(timeout=PATIENCE)
    elif action == "subscribe":
        client.subscribe("matrix/all", qos=1)
        events.get(timeout=PATIENCE)
    else:
        for _ in range(EXPECTED):
            m = events.get(timeout=PATIENCE)
            p = m.properties
            show(getattr(p, "PayloadFormatIndicator", 0), m.payload, m.qos == 1, dict(p.UserProperty), p.CorrelationData.decode(),
                 p.ResponseTopic.replace("/", "."))
    client.disconnect()
    client.loop_stop()


if __name__ == "__main__":
    protocol, action, address = sys.argv[1:]
    host, port = address.split(":")
    {"amqp": amqp, "stomp": stomp_, "mqtt": mqtt}[protocol](action, host, int(port))
