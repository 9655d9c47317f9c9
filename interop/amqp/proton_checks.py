"""Checks the broker with Qpid Proton. amqp_test.go starts the broker, and names it in the environment."""
import os
import time
import unittest
import uuid

import proton
from proton import Delivery, Described, Message, symbol, ulong
from proton.handlers import TransactionHandler
from proton.reactor import AtMostOnce, Container, Copy, DurableSubscription, Filter, LinkOption, Selector
from proton.utils import BlockingConnection, LinkDetached

PATIENCE = 30


class Capabilities(LinkOption):
    """Sets the capabilities of the broker's end of a link."""

    def __init__(self, *names):
        self.names = proton.Array(proton.UNDESCRIBED, proton.Data.SYMBOL, *map(symbol, names))

    def apply(self, link):
        (link.source if link.is_receiver else link.target).capabilities.put_object(self.names)


class Transaction(TransactionHandler):
    """A transaction whose steps wait for their answers."""

    def __init__(self, connection):
        self.connection, self.state = connection, None
        self.work = connection.container.declare_transaction(connection.conn, handler=self)
        self.reach("declared")

    def reach(self, state):
        self.connection.wait(lambda: self.state == state)

    def on_transaction_declared(self, _):
        self.state = "declared"

    def on_transaction_committed(self, _):
        self.state = "committed"

    def on_transaction_aborted(self, _):
        self.state = "aborted"

    def send(self, sender, body):
        delivery = self.work.send(sender.link, Message(body=body, durable=True))
        self.connection.wait(lambda: delivery.settled)

    def accept(self, receiver):
        self.work.accept(receiver.fetcher.unsettled.popleft())

    def commit(self):
        self.work.commit()
        self.reach("committed")

    def abort(self):
        self.work.abort()
        self.reach("aborted")


class Checks(unittest.TestCase):
    def setUp(self):
        self.queue = self.id()
        self.topic = "topic://" + self.queue
        self.connections = []
        self.c = self.connect()

    def tearDown(self):
        for connection in self.connections:
            connection.close()

    def connect(self, container_id=None, url=os.environ["AMQP"], **options):
        container = Container()
        container.container_id = container_id or container.container_id
        self.connections.append(BlockingConnection(url, timeout=PATIENCE, container=container, **options))
        return self.connections[-1]

    def sender(self, address, connection=None, **options):
        return (connection or self.c).create_sender(address, name=str(uuid.uuid4()), **options)

    def receiver(self, address, connection=None, name=None, **options):
        return (connection or self.c).create_receiver(address, name=name or str(uuid.uuid4()), **options)

    def send(self, address, *bodies, connection=None, **fields):
        sender = self.sender(address, connection)
        for body in bodies:
            sender.send(Message(body=body, durable=True, **fields))
        sender.close()

    def take(self, receiver, *bodies):
        for body in bodies:
            self.assertEqual(receiver.receive().body, body)
            receiver.accept()

    def holds(self, queue, *bodies):
        """Consumes a queue. A last message shows that nothing else is there."""
        self.send(queue, "last")
        receiver = self.receiver(queue)
        self.take(receiver, *bodies, "last")
        receiver.close()

    def refused(self, condition, action):
        with self.assertRaises(LinkDetached) as caught:
            action()
        self.assertEqual(caught.exception.condition, condition)

    def test_every_part_of_a_message_arrives(self):
        sent = Message(
            body={"list": [1, 2.5, None, proton.char("x"), proton.decimal64(7)], symbol("id"): uuid.uuid4()}, durable=True, priority=7,
            id=ulong(9), correlation_id=uuid.uuid4(), subject="s", reply_to="r", content_encoding="e",
            creation_time=5, group_id="g", group_sequence=3, reply_to_group_id="rg",
            properties={"short": proton.short(-1), "at": proton.timestamp(5), "raw": b"\0"}, annotations={symbol("x-opt-a"): 1})
        self.sender(self.queue).send(sent)
        got = self.receiver(self.queue).receive()
        self.assertTrue(got.first_acquirer)
        got.first_acquirer = False
        self.assertEqual(got.encode(), sent.encode())

    def test_outcomes(self):
        self.send(self.queue, "m")
        receiver = self.receiver(self.queue)
        self.assertEqual(receiver.receive().delivery_count, 0)
        receiver.release(delivered=False)
        self.assertEqual(receiver.receive().delivery_count, 0)
        receiver.fetcher.unsettled[0].local.failed = True
        receiver.settle(Delivery.MODIFIED)
        self.assertEqual(receiver.receive().delivery_count, 1)
        receiver.reject()
        dead = self.receiver("ActiveMQ.DLQ", options=Selector(f"JMSDestination = 'queue://{self.queue}'")).receive()
        self.assertEqual((dead.body, dead.properties["originalDestination"]), ("m", "queue://" + self.queue))
        self.assertIn("rejected", dead.properties["dlqDeliveryFailureCause"])

    def test_settled_transfers(self):
        self.sender(self.queue, options=AtMostOnce()).send(Message(body="m"))
        receiver = self.receiver(self.queue, options=AtMostOnce())
        self.assertEqual(receiver.receive().body, "m")
        self.assertFalse(receiver.fetcher.unsettled)
        receiver.close()
        self.holds(self.queue)

    def test_large_messages_through_a_small_window(self):
        bodies = [bytes([n]) * 50_000 for n in range(20)] + [os.urandom(3 << 20)]
        self.send(self.queue, *bodies)
        narrow = self.connect(max_frame_size=4096)
        session = narrow.conn.session()
        session.incoming_capacity = 128 << 10
        session.open()
        link = session.receiver("narrow")
        link.source.address = self.queue
        link.open()
        link.flow(len(bodies))
        for body in bodies:
            encoded, whole = b"", False
            while not whole:
                narrow.wait(lambda: link.current and (link.current.pending or not link.current.partial))
                whole = not link.current.partial
                encoded += link.recv(link.current.pending) or b""
            link.advance()
            got = Message()
            got.decode(encoded)
            self.assertEqual(got.body, body)

    def test_drain(self):
        self.send(self.queue, "a", "b")
        receiver = self.receiver(self.queue, credit=0)
        receiver.link.drain(10)
        self.c.wait(lambda: receiver.link.credit == 0)
        self.assertEqual(receiver.fetcher.has_message, 2)
        receiver.link.drain_mode = False
        self.holds(self.queue)

    def test_heartbeats(self):
        impatient, until = self.connect(heartbeat=2), time.monotonic() + 3
        while time.monotonic() < until:
            impatient.container.timeout = 0.1
            impatient.container.process()
        self.send(self.queue, "still connected", connection=impatient)

    def test_selector_and_browser(self):
        self.send(self.queue, "small", properties={"size": 1})
        self.send(self.queue, "large", properties={"size": 9})
        self.take(self.receiver(self.queue, options=Copy()), "small", "large")
        self.take(self.receiver(self.queue, options=Selector("size > 5")), "large")
        self.holds(self.queue, "small")
        self.refused("amqp:invalid-field", lambda: self.receiver(self.queue, options=Selector("size >")))

    def test_topic_capability_and_no_local(self):
        no_local = Filter({symbol("no-local"): Described(symbol("apache.org:no-local-filter:list"), [])})
        receiver = self.receiver(self.queue, options=[Capabilities("topic"), no_local])
        self.send(self.topic, "own")
        self.sender(self.queue, self.connect(), options=Capabilities("topic")).send(Message(body="other"))
        self.take(receiver, "other")

    def test_request_and_reply_through_a_dynamic_node_and_the_relay(self):
        server = self.connect()
        replies = self.c.create_receiver(None, dynamic=True)
        self.assertTrue(replies.remote_source.address.startswith("temp-queue://"))
        self.send(self.queue, "ping", reply_to=replies.remote_source.address)
        request = self.receiver(self.queue, server).receive()
        relay = self.sender(None, server)
        relay.send(Message(address=request.reply_to, body="pong"))
        self.take(replies, "pong")
        replies.close()
        late = relay.send(Message(address=request.reply_to, body="late"), error_states=[])
        self.assertEqual((late.remote_state, late.remote.condition.name), (Delivery.REJECTED, "amqp:not-found"))

    def test_durable_subscription_stays_on_detach_and_ends_on_close(self):
        def subscribe():
            connection = self.connect(self.queue)
            return connection, self.receiver(self.topic, connection, name="s", options=DurableSubscription())

        connection, receiver = subscribe()
        receiver.link.detach()
        self.send(self.topic, "kept", connection=connection)
        _, receiver = subscribe()
        self.take(receiver, "kept")
        receiver.close()
        self.send(self.topic, "unsubscribed")
        _, receiver = subscribe()
        self.send(self.topic, "anew")
        self.take(receiver, "anew")

    def test_shared_subscription(self):
        first, second = (
            self.receiver(self.topic, self.connect(), name=name, options=[DurableSubscription(), Capabilities("shared", "global")])
            for name in ("workers|global", "workers|global2"))
        self.send(self.topic, "a", "b")
        self.take(first, "a")
        self.take(second, "b")

    def test_transactions(self):
        out = self.queue + ".out"
        self.send(self.queue, "in")
        sender, receiver = self.sender(out), self.receiver(self.queue)
        for count, end in enumerate([Transaction.abort, Transaction.commit]):
            tx = Transaction(self.c)
            self.assertEqual(receiver.receive().delivery_count, count)
            tx.accept(receiver)
            tx.send(sender, f"attempt {count}")
            self.holds(out)
            end(tx)
        receiver.close()
        self.holds(self.queue)
        self.holds(out, "attempt 1")

    def test_logins(self):
        ann = self.connect(user="acme:ann", password="secret")
        self.send("ann.inbox", "for ann", connection=ann)
        self.holds("ann.inbox")  # the anonymous client is in another group
        self.refused("amqp:unauthorized-access", lambda: self.sender("bob.inbox", ann))
        with self.assertRaisesRegex(proton.ConnectionException, "unauthorized-access"):
            self.connect(user="acme:ann", password="wrong")
        self.send(self.queue, "without SASL", connection=self.connect(sasl_enabled=False))

        tls = proton.SSLDomain(proton.SSLDomain.MODE_CLIENT)
        tls.set_trusted_ca_db(os.environ["CA"])
        tls.set_credentials(os.environ["CERT"], os.environ["KEY"], None)
        tls.set_peer_authentication(proton.SSLDomain.VERIFY_PEER)
        external = self.connect(url="amqps://" + os.environ["AMQPS"], ssl_domain=tls, allowed_mechs="EXTERNAL")
        self.take(self.receiver("ann.inbox", external), "for ann")

    def test_z_kill(self):
        """It is last by its name, since the TLS listener's port changes."""
        self.c = self.connect("app")
        self.receiver(self.topic, name="s", options=DurableSubscription())
        self.send(self.topic, "published")
        self.send(self.queue, "committed away", "unsettled")
        sender, receiver = self.sender(self.queue), self.receiver(self.queue)
        for body, end in [("committed", Transaction.commit), ("left open", lambda _: None)]:
            tx = Transaction(self.c)
            receiver.receive()
            tx.accept(receiver)
            tx.send(sender, body)
            end(tx)

        input("kill and restart\n")
        self.connections = []
        self.c = self.connect("app")
        self.take(self.receiver(self.topic, name="s", options=DurableSubscription()), "published")
        self.assertGreater(self.receiver(self.queue, options=Copy()).receive().delivery_count, 0)
        self.holds(self.queue, "unsettled", "committed")


if __name__ == "__main__":
    unittest.main()
