"""MQTT and STOMP together."""
from checks.common import ALL_BYTES, PERSISTENT
from wirelib import AMQ, bodies, check, need, same


@check(AMQ)
def core_bridge_telemetry_reaches_stomp(t):
    star = t.stomppy().subscribe(f"{t.topic}.*.temp")
    rest = t.stomppy().subscribe(f"{t.topic}.>")
    device = t.paho()
    for qos in range(3):
        device.publish(f"{t.name}/room{qos}/temp", ALL_BYTES, qos=qos)
    device.publish(f"{t.name}/room0/deep/temp", "deep")
    got = sorted((m.headers["destination"], m.headers.get("persistent") == "true", m.body == ALL_BYTES)
                 for m in star.exactly(3))
    same(got, [(f"{t.topic}.room{qos}.temp", qos > 0, True) for qos in range(3)], "name, persistent, intact")
    need(b"deep" in [m.body for m in rest.exactly(4)], "> missed the deeper topic")


@check(AMQ)
def core_bridge_commands_reach_mqtt(t):
    live = t.paho().subscribe(f"{t.name}/+/cmd")
    t.mqtt("away", clean=False).subscribe(f"{t.name}/#").disconnect()
    backend = t.stomppy()
    backend.send(f"{t.queue}.d1.cmd", "queues are not for MQTT", PERSISTENT)
    backend.send(f"{t.topic}.d1.cmd", "재시작", PERSISTENT)
    want = [(f"{t.name}/d1/cmd", "재시작".encode())]
    same([(m.topic, m.body) for m in live.exactly(1)], want, "connected device")
    same([(m.topic, m.body) for m in t.paho("away", clean=False).exactly(1)], want, "returning device")


@check(why="persistent to a durable subscriber must not be lost, ActiveMQ sends it at QoS 0")
def core_bridge_persistent_command_is_acknowledged(t):
    device = t.mqtt("d", clean=False).subscribe(t.name, 1)
    t.stomp().send(t.topic, "close valve", PERSISTENT)
    same(device.get(ack=False).qos, 1, "QoS")
    device.cut()
    same(bodies(t.mqtt("d", clean=False).exactly(1)), ["close valve"], "redelivery")


@check(AMQ)
def core_bridge_names_and_qos(t):
    backend, device = t.stomp().subscribe(f"{t.topic}.>"), t.mqtt().subscribe(f"{t.name}/#", 2)
    device.publish(f"{t.name}/v1.2/a*b", "x", 2)
    m = backend.get()
    same((m.headers["destination"], m.headers["ActiveMQ.MQTT.QoS"]), (f"{t.topic}.v1/2.a+b", "2"), "as STOMP sees it")
    device.get()
    for qos in range(3):
        backend.send(f"{t.topic}.a/b", "x", {"ActiveMQ.MQTT.QoS": qos})
    same([(m.topic, m.qos) for m in device.exactly(3)], [(f"{t.name}/a.b", qos) for qos in range(3)], "as MQTT sees it")


@check(AMQ)
def jms_retained_messages_by_header(t):
    t.stomp().send(t.topic, "state", {"ActiveMQ.Retain": "true"})
    same([(m.body, m.retain) for m in t.mqtt().subscribe(t.name).exactly(1)], [(b"state", True)], "MQTT")
    plain, retroactive = t.stomp().subscribe(t.topic), t.stomp().subscribe(t.topic, headers={"activemq.retroactive": "true"})
    t.mqtt().publish(t.name, "live", retain=True)
    same([(m.body, m.headers.get("ActiveMQ.Retained")) for m in retroactive.exactly(2)], [(b"state", "true"), (b"live", None)], "retroactive")
    same(bodies(plain.exactly(1)), ["live"], "plain")
