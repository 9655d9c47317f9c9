"""Runner and clients for the wire acceptance checks (see wire.py)."""
import inspect
import logging
import os
import queue
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from types import SimpleNamespace

import paho.mqtt.client as paho
import stomp

HERE = os.path.dirname(os.path.abspath(__file__))
HOST = "127.0.0.1"
WAIT = 12       # seconds allowed for anything that must happen
QUIET = 0.7     # seconds spent watching for something that must not happen
LIMIT = 45      # seconds allowed for one check, or for one stage of a crash check
STARTUP = 90    # seconds allowed for the broker to start
PARALLEL = 10

AMQ, MOSQ = "activemq", "mosquitto"
CHECKS = []


class Failed(Exception):
    pass


class Closed(Failed):
    """The broker closed the connection."""


class Silence(Failed):
    """Nothing came in time."""


def need(condition, why):
    if not condition:
        raise Failed(why)


def same(got, want, what):
    if got != want:
        raise Failed(f"{what}: got {got!r:.300}, want {want!r:.300}")


def check(*peers, why=None):
    """Registers a check that `peers` pass; `why` says what the other peer does instead.

    With no peer the check rests on the specification alone. A check that is a generator is
    a crash check: at each `yield` the broker is killed and started again on the same data.
    """
    def register(fn):
        CHECKS.append(SimpleNamespace(name=fn.__name__, fn=fn, peers=peers, why=why))
        return fn
    return register


def raw(value):
    return value.encode() if isinstance(value, str) else bytes(value)


class Wire:
    """A socket that yields parsed frames. Frames of a kind nobody asked for yet are held."""

    def __init__(self, port):
        self.sock = socket.create_connection((HOST, port), WAIT)
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.buf, self.held = b"", []

    def write(self, data):
        self.sock.settimeout(WAIT)
        self.sock.sendall(data)

    def trickle(self, data):
        for i in range(len(data)):
            self.write(data[i:i + 1])
            time.sleep(0.002)

    def fill(self, deadline):
        self.sock.settimeout(max(deadline - time.monotonic(), 0.001))
        try:
            data = self.sock.recv(1 << 18)
        except socket.timeout:
            raise Silence("nothing came") from None
        except ConnectionError:
            data = b""
        if not data:
            raise Closed("connection closed")
        self.buf = bytes(self.buf) + data

    def take(self, *kinds, wait=WAIT):
        """Returns the oldest frame of one of these kinds."""
        deadline = time.monotonic() + wait
        while True:
            while frame := self.parse():
                self.held.append(frame)
            for i, frame in enumerate(self.held):
                if frame.kind in kinds:
                    return self.held.pop(i)
                if frame.kind == "ERROR":
                    raise Failed(f"ERROR frame: {frame.headers.get('message')}")
            try:
                self.fill(deadline)
            except (Closed, Silence) as e:
                held = [frame.kind for frame in self.held[:5]]
                raise type(e)(f"waiting for {'/'.join(kinds)}: {e} (held: {held})") from None

    def drain(self, kind, wait=QUIET):
        """Returns the frames of this kind that come before the line falls silent."""
        frames = []
        try:
            while True:
                frames.append(self.take(kind, wait=wait))
        except Silence:
            return frames

    def wait_closed(self, wait=WAIT):
        """Waits for the broker to hang up, and returns the frames not yet taken."""
        try:
            self.take("the close", wait=wait)
        except Closed:
            return self.held

    def cut(self):
        """Ends the connection with no goodbye, and waits until the broker has noticed."""
        deadline = time.monotonic() + 3
        try:
            self.sock.shutdown(socket.SHUT_WR)
            while True:
                self.fill(deadline)
        except (Failed, OSError):
            self.close()
        time.sleep(0.3)

    def close(self):
        self.sock.close()


# MQTT

KINDS = ("RESERVED CONNECT CONNACK PUBLISH PUBACK PUBREC PUBREL PUBCOMP SUBSCRIBE SUBACK "
         "UNSUBSCRIBE UNSUBACK PINGREQ PINGRESP DISCONNECT AUTH").split()
PROPERTIES = {  # name: (identifier, struct code or v=varint, s=string or binary, p=pair)
    "format": (1, "B"), "expiry": (2, "I"), "content_type": (3, "s"), "response_topic": (8, "s"),
    "correlation": (9, "s"), "subscription_id": (11, "v"), "session_expiry": (17, "I"),
    "assigned_id": (18, "s"), "server_keepalive": (19, "H"), "auth_method": (21, "s"),
    "auth_data": (22, "s"), "problem_info": (23, "B"), "will_delay": (24, "I"),
    "want_response_info": (25, "B"), "response_info": (26, "s"), "server_reference": (28, "s"),
    "reason_string": (31, "s"), "receive_max": (33, "H"), "alias_max": (34, "H"),
    "alias": (35, "H"), "max_qos": (36, "B"), "retain_available": (37, "B"), "user": (38, "p"),
    "max_packet": (39, "I"), "wildcards_available": (40, "B"), "ids_available": (41, "B"),
    "shared_available": (42, "B"),
}
PROPERTY_BY_ID = {number: (name, form) for name, (number, form) in PROPERTIES.items()}


def u16(n):
    return struct.pack(">H", n)


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def field(value):
    return u16(len(raw(value))) + raw(value)


def packet(first, body=b""):
    return bytes([first]) + varint(len(body)) + body


class Reader:
    def __init__(self, data):
        self.data, self.at = data, 0

    def left(self):
        return len(self.data) - self.at

    def cut(self, n):
        if n > self.left():
            raise EOFError("truncated packet")
        self.at += n
        return bytes(self.data[self.at - n:self.at])

    def read(self, form):
        if form == "s":
            return self.cut(self.read("H"))
        if form == "p":
            return self.read("s"), self.read("s")
        if form == "v":
            byte = self.read("B")
            return byte if byte < 128 else byte & 127 | self.read("v") << 7
        return struct.unpack(">" + form, self.cut(struct.calcsize(">" + form)))[0]

    def properties(self):
        inner, found = Reader(self.cut(self.read("v")) if self.left() else b""), {}
        while inner.left():
            name, form = PROPERTY_BY_ID[inner.read("v")]
            if form in "pv":
                found.setdefault(name, []).append(inner.read(form))
            else:
                found[name] = inner.read(form)
        return found


class Mqtt(Wire):
    """An MQTT client that sends only what it is told to. Levels: 3 is 3.1, 4 is 3.1.1, 5 is 5."""

    def __init__(self, port, level=4):
        super().__init__(port)
        self.level, self.last_id = level, 0

    def parse(self):
        outer = Reader(self.buf)
        try:
            first = outer.read("B")
            r = Reader(outer.cut(outer.read("v")))
        except EOFError:
            return None
        self.buf = memoryview(self.buf)[outer.at:]  # no copy: a burst holds thousands of packets
        p, v5 = SimpleNamespace(kind=KINDS[first >> 4], id=None, props={}), self.level == 5
        if p.kind == "PUBLISH":
            p.dup, p.qos, p.retain = bool(first & 8), first >> 1 & 3, bool(first & 1)
            p.topic = r.read("s").decode()
            p.id = r.read("H") if p.qos else None
            need(p.id != 0, "PUBLISH with packet id 0")
            p.props = r.properties() if v5 else {}
            p.body = r.cut(r.left())
            return p
        same(first & 15, 2 if p.kind == "PUBREL" else 0, f"header flags of {p.kind}")
        if p.kind == "CONNACK":
            p.present, p.code = r.read("B"), r.read("B")
            p.props = r.properties() if v5 else {}
        elif p.kind in ("SUBACK", "UNSUBACK"):
            p.id = r.read("H")
            p.props = r.properties() if v5 else {}
            p.codes = list(r.cut(r.left()))
        elif p.kind != "PINGRESP":
            p.id = None if p.kind == "DISCONNECT" else r.read("H")
            p.code = r.read("B") if v5 and r.left() else 0
            p.props = r.properties() if v5 else {}
        same(r.left(), 0, f"bytes left over in {p.kind}")
        return p

    def props(self, values):
        if self.level < 5:
            return b""
        out = b""
        for name, value in (values or {}).items():
            number, form = PROPERTIES[name]
            if form == "p":
                out += b"".join(bytes([number]) + field(k) + field(v) for k, v in value)
            elif form in "sv":
                out += bytes([number]) + (field if form == "s" else varint)(value)
            else:
                out += bytes([number]) + struct.pack(">" + form, value)
        return varint(len(out)) + out

    def next_id(self):
        self.last_id = self.last_id % 65535 + 1
        return self.last_id

    def connect_packet(self, client_id, clean=True, keepalive=0, will=None, **props):
        """`will` is a dict: topic, body, and optionally qos, retain, props."""
        flags, tail = clean << 1, field(client_id)
        if will:
            flags |= 4 | will.get("qos", 0) << 3 | will.get("retain", False) << 5
            tail += self.props(will.get("props")) + field(will["topic"]) + field(will["body"])
        head = field("MQIsdp" if self.level == 3 else "MQTT") + bytes([self.level, flags])
        return packet(0x10, head + u16(keepalive) + self.props(props) + tail)

    def connect(self, client_id, **options):
        self.write(self.connect_packet(client_id, **options))
        self.connack = self.take("CONNACK")
        return self.connack

    def publish_packet(self, topic, body, qos=0, id=None, retain=False, dup=False, **props):
        head = field(topic) + (u16(id) if qos else b"") + self.props(props)
        return packet(0x30 | dup << 3 | qos << 1 | retain, head + raw(body))

    def publish(self, topic, body, qos=1, **options):
        """Publishes and runs the handshake to its end."""
        id = self.next_id()
        self.write(self.publish_packet(topic, body, qos, id, **options))
        if qos:
            need(self.answer("PUBACK" if qos == 1 else "PUBREC", id).code < 128, "publish refused")
        if qos == 2:
            self.reply("PUBREL", id)
            self.answer("PUBCOMP", id)

    def reply(self, kind, id):
        self.write(packet(KINDS.index(kind) << 4 | (2 if kind == "PUBREL" else 0), u16(id)))

    def answer(self, kind, id):
        p = self.take(kind)
        same(p.id, id, f"packet id of {kind}")
        return p

    def subscribe_packet(self, id, filters, **props):
        entries = b"".join(field(name) + bytes([options]) for name, options in filters)
        return packet(0x82, u16(id) + self.props(props) + entries)

    def subscribe(self, name, options=1, **props):
        """`options` is the QoS, plus MQTT 5's option bits."""
        id = self.next_id()
        self.write(self.subscribe_packet(id, [(name, options)], **props))
        same(self.answer("SUBACK", id).codes, [options & 3], f"QoS granted for {name}")
        return self

    def unsubscribe(self, name):
        id = self.next_id()
        self.write(packet(0xA2, u16(id) + self.props({}) + field(name)))
        return self.answer("UNSUBACK", id)

    def ack(self, message):
        if message.qos:
            self.reply("PUBACK" if message.qos == 1 else "PUBREC", message.id)
        if message.qos == 2:
            self.answer("PUBREL", message.id)
            self.reply("PUBCOMP", message.id)

    def get(self, ack=True, wait=WAIT):
        message = self.take("PUBLISH", wait=wait)
        if ack:
            self.ack(message)
        return message

    def exactly(self, count):
        """Returns `count` messages, acknowledged, and fails if another follows."""
        messages = [self.get() for _ in range(count)]
        self.quiet()
        return messages

    def quiet(self, wait=QUIET):
        same([(m.topic, m.body) for m in self.drain("PUBLISH", wait)], [], "unexpected messages")

    def ping(self):
        self.write(packet(0xC0))
        self.take("PINGRESP")

    def disconnect(self, code=0, **props):
        self.ping()
        self.write(packet(0xE0, bytes([code]) + self.props(props) if code or props else b""))
        self.cut()


class Paho:
    """A device on the Eclipse Paho client."""

    def __init__(self, port, client_id, clean=True, protocol=paho.MQTTv311):
        self.inbox, self.events = queue.Queue(), queue.Queue()
        session = {} if protocol == paho.MQTTv5 else {"clean_session": clean}
        c = self.client = paho.Client(client_id, protocol=protocol, reconnect_on_failure=False, **session)
        c.on_connect = lambda c, u, flags, code, *rest: self.events.put(code)
        c.on_subscribe = lambda c, u, id, codes, *rest: self.events.put(list(codes))
        c.on_message = lambda c, u, m: self.inbox.put(SimpleNamespace(
            topic=m.topic, body=m.payload, qos=m.qos, retain=bool(m.retain),
            props=getattr(m, "properties", None)))
        c.connect(HOST, port)
        c.loop_start()
        same(pull(self.events, "CONNACK"), 0, "CONNACK code")

    def subscribe(self, name, qos=1):
        self.client.subscribe(name, qos)
        same(pull(self.events, "SUBACK"), [qos], f"QoS granted for {name}")
        return self

    def publish(self, topic, *bodies, qos=1, **options):
        for info in [self.client.publish(topic, body, qos, **options) for body in bodies]:
            info.wait_for_publish(WAIT)
            need(info.is_published(), f"publish to {topic} was not acknowledged")

    def exactly(self, count):
        return pull_exactly(self.inbox, count)

    def close(self):
        self.client.disconnect()


def pull(source, what):
    try:
        return source.get(timeout=WAIT)
    except queue.Empty:
        raise Silence(f"waiting for {what}: nothing came") from None


def pull_exactly(inbox, count):
    messages = [pull(inbox, f"message {i + 1} of {count}") for i in range(count)]
    time.sleep(QUIET)
    same([m.body for m in list(inbox.queue)], [], "unexpected messages")
    return messages


# STOMP

ESCAPES = {"\\": "\\\\", "\n": "\\n", ":": "\\c", "\r": "\\r"}
UNESCAPES = {v: k for k, v in ESCAPES.items()}


class Stomp(Wire):
    """A STOMP client that sends only what it is told to."""

    def __init__(self, port, version="1.2"):
        super().__init__(port)
        self.version, self.serial, self.beats = version, 0, 0

    def parse(self):
        rest = self.buf.lstrip(b"\r\n")
        self.beats += self.buf.count(b"\n", 0, len(self.buf) - len(rest))
        self.buf = rest
        gap = re.search(rb"\r?\n\r?\n", rest)
        if not gap:
            return None
        kind, *lines = re.split(r"\r?\n", rest[:gap.start()].decode())
        headers = {}
        for line in lines:
            pair = line.partition(":")[::2]
            if self.version != "1.0" and kind != "CONNECTED":
                pair = [re.sub(r"\\.", lambda m: UNESCAPES.get(m[0], m[0]), s) for s in pair]
            headers.setdefault(*pair)
        if "content-length" in headers:
            end = gap.end() + int(headers["content-length"])
        else:
            end = rest.find(b"\0", gap.end())
        if not 0 <= end < len(rest):
            return None
        same(rest[end], 0, "byte after the body")
        self.buf = rest[end + 1:]
        return SimpleNamespace(kind=kind, headers=headers, lines=lines, body=rest[gap.end():end])

    def frame(self, command, headers=None, body=b""):
        plain = self.version == "1.0" or command in ("CONNECT", "STOMP")
        table = {} if plain else str.maketrans(ESCAPES)
        lines = [f"{k.translate(table)}:{str(v).translate(table)}" for k, v in (headers or {}).items()]
        return "\n".join([command, *lines, "", ""]).encode() + raw(body) + b"\0"

    def connect(self, headers=None):
        offer = {} if self.version == "1.0" else {"accept-version": self.version, "host": "localhost"}
        self.write(self.frame("CONNECT", {**offer, **(headers or {})}))
        self.connected = self.take("CONNECTED").headers
        return self

    def call(self, command, headers=None, body=b""):
        """Sends a frame and waits for its receipt."""
        self.serial += 1
        self.write(self.frame(command, {**(headers or {}), "receipt": f"r{self.serial}"}, body))
        same(self.take("RECEIPT").headers.get("receipt-id"), f"r{self.serial}", "receipt-id")

    def refused(self, command, headers=None, body=b""):
        """Sends a frame that must be answered with ERROR, and returns that."""
        self.write(self.frame(command, {**(headers or {}), "receipt": "bad"}, body))
        answer = self.take("ERROR", "RECEIPT")
        same(answer.kind, "ERROR", f"answer to {command} {headers}")
        return answer

    def send(self, destination, body, headers=None):
        self.call("SEND", {"destination": destination, **(headers or {})}, body)

    def subscribe(self, destination, ack="auto", headers=None, id="s"):
        self.call("SUBSCRIBE", {"destination": destination, "id": id, "ack": ack, **(headers or {})})
        return self

    def subscribe_unconfirmed(self, destination):
        """With a receipt, ActiveMQ withholds the backlog of wildcard and composite queues."""
        self.write(self.frame("SUBSCRIBE", {"destination": destination, "id": "s"}))
        return self

    def ack(self, message, headers=None, command="ACK"):
        keys = {"1.0": ["message-id"], "1.1": ["message-id", "subscription"]}.get(self.version)
        which = {k: message.headers[k] for k in keys} if keys else {"id": message.headers["ack"]}
        self.call(command, {**which, **(headers or {})})

    def get(self, wait=WAIT):
        return self.take("MESSAGE", wait=wait)

    def exactly(self, count):
        """Returns `count` messages, not acknowledged, and fails if another follows."""
        messages = [self.get() for _ in range(count)]
        self.quiet()
        return messages

    def quiet(self, wait=QUIET):
        same([m.body for m in self.drain("MESSAGE", wait)], [], "unexpected messages")

    def disconnect(self):
        self.call("DISCONNECT")
        self.cut()


class StompPy(stomp.ConnectionListener):
    """A backend on the stomp.py client."""

    def __init__(self, port, version="1.2", headers=None):
        self.inbox, self.events = queue.Queue(), queue.Queue()
        kind = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}[version]
        self.conn = kind([(HOST, port)], auto_decode=False, reconnect_attempts_max=1)
        self.conn.set_listener("check", self)
        self.conn.connect(headers=headers)
        same(pull(self.events, "CONNECTED").cmd, "CONNECTED", "answer to CONNECT")

    def on_message(self, frame):
        self.inbox.put(frame)

    def on_connected(self, frame):
        self.events.put(frame)

    on_receipt = on_error = on_connected

    def receipt(self):
        frame = pull(self.events, "RECEIPT")
        need(frame.cmd == "RECEIPT", f"{frame.cmd} frame: {frame.headers.get('message')}")

    def send(self, destination, body, headers=None):
        self.conn.send(destination, body, headers={**(headers or {}), "receipt": "r"})
        self.receipt()

    def subscribe(self, destination, ack="auto", headers=None, id="s"):
        self.conn.subscribe(destination, id=id, ack=ack, headers={**(headers or {}), "receipt": "r"})
        self.receipt()
        return self

    def get(self):
        return pull(self.inbox, "a message")

    def exactly(self, count):
        return pull_exactly(self.inbox, count)

    def close(self):
        self.conn.transport.disconnect_socket()


def bodies(messages):
    return [m.body.decode(errors="replace") for m in messages]


# Runner

class Context:
    """What a check receives: a name of its own, and clients that are closed after it."""

    def __init__(self, base, name):
        self.base, self.name, self.clients = base, name, []
        self.queue, self.topic = f"/queue/{name}", f"/topic/{name}"

    def keep(self, client):
        self.clients.append(client)
        return client

    def client_id(self, label=None):
        return f"{self.name}{label or len(self.clients)}"

    def mqtt_socket(self, level=4):
        return self.keep(Mqtt(self.base, level))

    def mqtt(self, label=None, level=4, **options):
        """Connects; clients with the same label have the same client id."""
        client = self.mqtt_socket(level)
        same(client.connect(self.client_id(label), **options).code, 0, "CONNACK code")
        return client

    def mqtt5(self, label=None, **options):
        return self.mqtt(label, 5, **options)

    def paho(self, label=None, **options):
        return self.keep(Paho(self.base, self.client_id(label), **options))

    def stomp_socket(self, version="1.2"):
        return self.keep(Stomp(self.base + 1, version))

    def stomp(self, version="1.2", headers=None):
        return self.stomp_socket(version).connect(headers)

    def stomppy(self, version="1.2", headers=None):
        return self.keep(StompPy(self.base + 1, version, headers))

    def durable(self, destination, label="app", ack="auto", headers=None):
        """Opens, or resumes, a durable topic subscription the ActiveMQ way."""
        client = self.stomp(headers={"client-id": self.client_id(label)})
        return client.subscribe(destination, ack, {"activemq.subscriptionName": "feed", **(headers or {})})

    def close(self):
        for client in self.clients:
            try:
                client.close()
            except Exception:
                pass


class Broker:
    def __init__(self, name, base):
        self.script, self.name, self.base = os.path.join(HERE, "..", "brokers", "start"), name, base
        self.dir, self.process = tempfile.mkdtemp(prefix="wire-"), None
        self.log = os.path.join(self.dir, "broker.log")

    def start(self):
        for port in (self.base, self.base + 1):
            with socket.socket() as s:
                s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                try:
                    s.bind((HOST, port))
                except OSError:
                    raise Failed(f"port {port} is in use") from None
        with open(self.log, "ab") as log:
            self.process = subprocess.Popen(
                [self.script, self.name, os.path.join(self.dir, "data"), str(self.base)],
                env={"ACTORMQ_CONFIG": os.path.join(HERE, "broker.yaml"), **os.environ},
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        deadline = time.monotonic() + STARTUP
        while self.process.poll() is None and time.monotonic() < deadline:
            probe = Context(self.base, "ready")
            try:
                probe.mqtt().disconnect()
                if self.name != MOSQ:
                    probe.stomp_socket()
                return
            except (OSError, Failed):
                time.sleep(0.1)
            finally:
                probe.close()
        raise Failed(f"the broker did not start: {self.tail()}")

    def tail(self):
        with open(self.log, errors="replace") as log:
            return " ".join(log.read()[-600:].split())

    def kill(self):
        if self.process:
            try:
                os.killpg(self.process.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
            self.process.wait()
            self.process = None

    def crash(self):
        need(self.process.poll() is None, f"the broker died by itself: {self.tail()}")
        if self.name == MOSQ:
            # Mosquitto writes its state only on a timer or on this signal. With that favour it
            # shows what a recovered session looks like. No other broker gets any warning.
            self.process.send_signal(signal.SIGUSR1)
            time.sleep(1.5)
        self.kill()
        self.start()

    def close(self):
        self.kill()
        shutil.rmtree(self.dir, ignore_errors=True)


def describe(error, fn):
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__)
             if f.filename == fn.__code__.co_filename]
    text = str(error) if isinstance(error, Failed) else repr(error)
    return " ".join(text.split()) + (f" (line {lines[-1]})" if lines else "")


def run_stage(jobs, report, parallel):
    """Runs each job to its end or to its next `yield`; returns the jobs that yielded."""
    waiting, running, paused, done = list(jobs), {}, [], queue.Queue()

    def step(job):
        try:
            job.steps = job.steps or job.fn(job.context)
            more = job.steps is not None and next(job.steps, StopIteration) is not StopIteration
            done.put((job, more, None))
        except Exception as error:
            done.put((job, False, describe(error, job.fn)))

    while waiting or running:
        while waiting and len(running) < parallel:
            job = waiting.pop(0)
            running[job.name] = time.monotonic() + LIMIT, job
            threading.Thread(target=step, args=(job,), daemon=True).start()
        deadline, oldest = next(iter(running.values()))
        try:
            job, more, error = done.get(timeout=max(deadline - time.monotonic(), 0))
        except queue.Empty:
            job, more, error = oldest, False, f"still running after {LIMIT} s"
        if not running.pop(job.name, None):
            continue
        if more:
            paused.append(job)
        else:
            threading.Thread(target=job.context.close, daemon=True).start()
            report("FAIL" if error else "ok", job.name, error)
    return paused


def main(default_port):
    if len(sys.argv) not in (2, 3):
        sys.exit(f"usage: {sys.argv[0]} actormq|actormq3|actormq3-follower|activemq|mosquitto [name-filter]")
    name, wanted = sys.argv[1], sys.argv[2] if len(sys.argv) == 3 else ""
    base = int(os.environ.get("BASE_PORT", default_port))
    logging.getLogger("stomp.py").setLevel(logging.CRITICAL)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    results, jobs = {}, []

    def report(outcome, check_name, why=None):
        results[check_name] = outcome
        print(f"{outcome} {check_name}" + (f": {why}" if why else ""), flush=True)

    for number, c in enumerate(CHECKS):
        if not re.search(wanted, c.name):
            continue
        if name in (AMQ, MOSQ) and name not in c.peers and not os.environ.get("NO_SKIP"):
            if name == AMQ and c.name.startswith("mqtt5_"):
                report("skip", c.name, "ActiveMQ Classic has no MQTT 5")
            elif not c.peers:
                report("skip", c.name, f"specification only; {c.why}")
            else:
                report("skip", c.name, c.why or "Mosquitto has no STOMP")
        else:
            jobs.append(SimpleNamespace(name=c.name, fn=c.fn, steps=None,
                                        context=Context(base, f"w{number:02}x")))
    if not jobs and not results:
        sys.exit(f"no check matches {wanted!r}")

    if jobs:
        broker = Broker(name, base)
        try:
            broker.start()
            crashing = [job for job in jobs if inspect.isgeneratorfunction(job.fn)]
            run_stage([job for job in jobs if job not in crashing], report, PARALLEL)
            while crashing := run_stage(crashing, report, len(crashing)):
                broker.crash()
            need(broker.process.poll() is None, f"the broker died by itself: {broker.tail()}")
        except (Failed, OSError) as error:
            for left in [job.name for job in jobs if job.name not in results] or ["broker"]:
                report("FAIL", left, str(error))
        finally:
            broker.close()
    counts = [list(results.values()).count(outcome) for outcome in ("ok", "FAIL", "skip")]
    print("{} passed, {} failed, {} skipped".format(*counts), flush=True)
    sys.exit(1 if counts[1] else 0)
