"""load.py HOST...: two streams of numbers through Paho, at QoS 1 and 2, between persistent sessions, until standard input ends.

The lines that it prints are those of the ledger in load_test.go.
"""
import itertools
import os
import sys
import threading
import time

import paho.mqtt.client as paho

PACE = 0.025
WINDOW = 20
stopping = threading.Event()


def say(stream, event, number):
    os.write(1, f"{stream} {event} {number}\n".encode())


class Publisher(paho.Client):
    """After two tries to connect, Paho 1.6 sends a PUBLISH where it owes a PUBREL. That breaks MQTT-4.3.3-1, and is a new message to any broker."""

    def reconnect(self):
        for message in self._out_messages.values():
            if message.state == paho.mqtt_ms_resend_pubrel:
                message.state = paho.mqtt_ms_wait_for_pubcomp
        return super().reconnect()


def keep_connected(client, first, step):
    """Runs the client on this thread, and moves to the next node whenever its connection ends."""
    hosts = sys.argv[1:]
    for host in itertools.islice(itertools.cycle(hosts), first, None):
        try:
            client.connect(host, 1883, keepalive=3)
            while client.loop(PACE) == paho.MQTT_ERR_SUCCESS:
                if client.is_connected():
                    step()
        except OSError:
            pass
        time.sleep(0.05)


def publish(stream, qos):
    client = Publisher(f"{stream}-publisher", clean_session=False)
    numbers, unconfirmed, due = itertools.count(), {}, 0

    def step():
        nonlocal due
        if time.monotonic() < due or len(unconfirmed) >= WINDOW:
            return
        if stopping.is_set():
            if not unconfirmed:
                client.publish(stream, "end", qos)
                due = float("inf")
            return
        number, due = next(numbers), time.monotonic() + PACE
        say(stream, "unknown", number)
        unconfirmed[client.publish(stream, f"{number:<200}", qos).mid] = number

    def on_publish(_client, _data, mid):
        if mid in unconfirmed:
            say(stream, "confirmed", unconfirmed.pop(mid))

    client.on_publish = on_publish
    keep_connected(client, qos - 1, step)


def subscribe(stream, qos):
    client, subscribed = paho.Client(f"{stream}-subscriber", clean_session=False), threading.Event()

    def on_connect(_client, _data, flags, code):
        if code == 0 and not subscribed.is_set():
            client.subscribe(stream, qos)
        elif code == 0 and not flags["session present"]:
            sys.exit(f"the session of {stream} is gone")

    def on_subscribe(*_):
        subscribed.set()
        start(publish, stream, qos)

    def on_message(_client, _data, message):
        say(stream, *(("ended", 0) if message.payload == b"end" else ("received", int(message.payload))))

    client.on_connect, client.on_subscribe, client.on_message = on_connect, on_subscribe, on_message
    keep_connected(client, qos, lambda: None)


def start(task, *args):
    threading.Thread(target=task, args=args).start()


def fail(failure):
    print(repr(failure.exc_value), file=sys.stderr, flush=True)
    os._exit(1)


threading.excepthook = fail
start(subscribe, "qos1", 1)
start(subscribe, "qos2", 2)
sys.stdin.read()
stopping.set()
threading.Event().wait()
