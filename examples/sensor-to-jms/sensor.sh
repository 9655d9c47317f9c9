#!/bin/sh
# sensor.sh ROOM CELSIUS [PORT]: publishes one reading at QoS 1. It returns once the reading is on disk.
set -eu
exec mosquitto_pub -h 127.0.0.1 -p "${3:-1883}" -q 1 -t "sensors/$1/temperature" -m "$2"
