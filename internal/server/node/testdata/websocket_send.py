"""websocket_send.py PORT BODY [CA CERT KEY]: publishes BODY to the topic t with Paho, over ws or, by certificate, over wss."""
import sys

from paho.mqtt import publish

port, body, *files = sys.argv[1:]
if files:
    login = {"tls": dict(zip(["ca_certs", "certfile", "keyfile"], files))}
else:
    login = {"auth": {"username": "acme:app", "password": "secret"}}
publish.single("t", body, qos=1, hostname="localhost", port=int(port), transport="websockets", **login)
