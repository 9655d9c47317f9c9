"""Black-box acceptance checks: devices on MQTT, backends on STOMP.

    python3 wire.py actormq|actormq3|actormq3-follower|activemq|mosquitto [name-filter]

Needs paho-mqtt 1.6 and stomp.py 8 (Debian's python3-paho-mqtt and python3-stomp).
The filter is a regular expression searched in the names: core_, crash_, jms_, mqtt5_.
Environment: BASE_PORT (default 23000), BROKER (the binary, for actormq),
NO_SKIP=1 (also run what a peer is known to fail).

Each check names the real brokers that pass it; actormq has to pass all of them.
Checks run side by side, each under a name of its own (t.name).
"""
import sys

sys.dont_write_bytecode = True

# Importing a module registers its checks.
from checks import bad_input, bridge, crash, fleet, mqtt3, mqtt5, stomp_core, stomp_jms  # noqa: F401
from wirelib import main

if __name__ == "__main__":
    main(23000)
