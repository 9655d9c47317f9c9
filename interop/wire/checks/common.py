"""Names and helpers that several checks use."""
PERSISTENT = {"persistent": "true"}
DLQ = "/queue/ActiveMQ.DLQ"
ALL_BYTES = bytes(range(256))


def numbers(count):
    return [str(i) for i in range(count)]


def dead_letters(t, origin):
    """Subscribes to the part of the shared dead letter queue tagged with this origin."""
    return t.stomp().subscribe(DLQ, headers={"selector": f"origin = '{origin}'"})
