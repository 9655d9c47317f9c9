package mosquitto

import (
	"cmp"
	"strings"

	"actormq/internal/server/migrate"
)

// scope is what an option applies to.
type scope uint8

const (
	ofBroker scope = iota
	ofListener
	ofSecurity // of a listener with per_listener_settings, and else of the broker
	ofBridge
)

// kind is the form of an option's value.
type kind uint8

const (
	unknown kind = iota
	boolean
	integer
	words
	text   // the rest of the line
	secret // text that is never shown
)

// known describes an option. Its verdict stands unless a part of the converter gives another.
type known struct {
	scope   scope
	kind    kind
	choices []string
	repeats bool
	// same is the value that asks for what the broker does anyway.
	same    string
	verdict migrate.Verdict
	detail  string
}

func taken(k kind, choices ...string) known { return known{kind: k, choices: choices} }

func needless(k kind, why string) known {
	return known{kind: k, verdict: migrate.NotNeeded, detail: why}
}

func lost(k kind, follows string) known {
	return known{kind: k, verdict: migrate.NotCarried, detail: follows}
}

func (k known) unless(same string) known { k.same = same; return k }
func (k known) repeated() known          { k.repeats = true; return k }

var otherNames = map[string]string{
	"addresses": "address", "clientid": "remote_clientid", "username": "remote_username", "password": "remote_password",
	"maximum_qos": "max_qos", "retained_persistence": "persistence", "auth_plugin": "plugin",
}

func usualName(name string) string {
	if strings.HasPrefix(name, "auth_opt_") || strings.HasPrefix(name, "plugin_opt_") {
		return "plugin_opt"
	}
	return cmp.Or(otherNames[name], name)
}

func lookUp(name string) known {
	for scope, options := range table {
		if k, ok := options[name]; ok {
			k.scope = scope
			return k
		}
	}
	return known{repeats: true}
}

const (
	alwaysSaved  = "each message is on disk before it is confirmed"
	logIsFixed   = "the log goes to standard error, in its own form"
	ownCiphers   = "the broker offers Go's ciphers for TLS 1.2 and 1.3"
	ofThePlugin  = "it is the plugin's"
	ownLocalSide = "a bridge needs no login or session of its own here"
	alwaysOn     = "the bridge is always connected"
	noState      = "no message tells of the bridge's state; broker bridges and the metrics do"
)

var table = map[scope]map[string]known{
	ofBroker: {
		"per_listener_settings": taken(boolean), "include_dir": taken(text).repeated(), "clientid_prefixes": taken(text),
		"persistence": taken(boolean), "persistence_location": taken(text), "log_type": taken(words).repeated(), "memory_limit": taken(integer),
		"max_queued_messages": taken(integer), "max_queued_bytes": taken(integer), "max_inflight_messages": taken(integer),
		"message_size_limit": taken(integer), "max_packet_size": taken(integer), "max_keepalive": taken(integer), "persistent_client_expiration": taken(words),

		"autosave_interval":              needless(integer, alwaysSaved),
		"autosave_on_changes":            needless(boolean, alwaysSaved),
		"persistence_file":               needless(text, "the data is a folder"),
		"connection_messages":            needless(boolean, logIsFixed),
		"log_facility":                   needless(integer, logIsFixed),
		"log_timestamp":                  needless(boolean, logIsFixed),
		"log_timestamp_format":           needless(text, logIsFixed),
		"websockets_log_level":           needless(integer, logIsFixed),
		"websockets_headers_size":        needless(integer, "it sizes a buffer of Mosquitto's"),
		"set_tcp_nodelay":                needless(boolean, "it is always set"),
		"retry_interval":                 needless(integer, "Mosquitto ignores it too"),
		"auth_plugin_deny_special_chars": needless(boolean, ofThePlugin),
		"plugin_opt":                     lost(secret, ofThePlugin).repeated(),
		"log_dest":                       lost(words, "the log goes to standard error; have the service manager keep it").repeated(),
		"pid_file":                       lost(text, "no such file is written; the service manager knows the process"),
		"user":                           lost(text, "the broker stays the user that starts it; name one to the service manager"),
		"sys_interval":                   lost(integer, "the $SYS/broker/ statistics are published every 10 s").unless("10"),
		"max_inflight_bytes":             lost(integer, "what a client has unacknowledged is bounded by its count").unless("0"),
		"retain_available":               lost(boolean, "clients can retain messages").unless("true"),
		"upgrade_outgoing_qos":           lost(boolean, "a message is not delivered at a higher QoS than it was sent with").unless("false"),
		"allow_duplicate_messages":       lost(boolean, "a client whose filters overlap gets one copy").unless("false"),
		"queue_qos0_messages":            taken(boolean),
		"check_retain_source":            lost(boolean, "a retained message stays when its sender loses the right to write it").unless("false"),
	},
	ofListener: {
		"listener": taken(integer), "port": taken(integer), "bind_address": taken(text), "bind_interface": taken(text), "mount_point": taken(text),
		"protocol": taken(words, "mqtt", "websockets"), "max_connections": taken(integer), "use_username_as_clientid": taken(boolean).unless("false"),
		"certfile": taken(text), "keyfile": taken(text), "cafile": taken(text), "capath": taken(text), "crlfile": taken(text),
		"require_certificate": taken(boolean), "use_identity_as_username": taken(boolean), "use_subject_as_username": taken(boolean).unless("false"),
		"psk_hint": taken(text), "tls_engine": taken(text),

		"tls_version":           needless(text, "the broker speaks TLS 1.2 and 1.3"),
		"tls_keyform":           needless(text, "the key is read as PEM"),
		"dhparamfile":           needless(text, "keys are agreed on with elliptic curves"),
		"tls_engine_kpass_sha1": lost(secret, "it is the engine's"),
		"ciphers":               lost(text, ownCiphers),
		"ciphers_tls1.3":        lost(text, ownCiphers),
		"http_dir":              lost(text, "no files are served; use a web server"),
		"socket_domain":         lost(words, "without an address, the listener answers on both IPv4 and IPv6"),
		"max_qos":               lost(integer, "clients can use every QoS").unless("2"),
		"max_topic_alias":       lost(integer, "clients can use 128 aliases").unless("128"),
	},
	ofSecurity: {
		"allow_anonymous": taken(boolean), "password_file": taken(text), "acl_file": taken(text), "plugin": taken(text).repeated(),

		"psk_file":                   lost(text, "there is no TLS with pre-shared keys"),
		"allow_zero_length_clientid": lost(boolean, "a client without an id is given one").unless("true"),
		"auto_id_prefix":             lost(text, "the ids that the broker gives out have their own form"),
	},
	ofBridge: {
		"connection": taken(words), "address": taken(text), "topic": taken(words).repeated(), "keepalive_interval": taken(integer), "restart_timeout": taken(integer),
		"remote_clientid": taken(text), "remote_username": taken(text), "remote_password": taken(secret),
		"bridge_protocol_version": taken(words, "mqttv31", "mqttv311", "mqttv50"),
		"bridge_cafile":           taken(text), "bridge_capath": taken(text), "bridge_certfile": taken(text), "bridge_keyfile": taken(text),
		"bridge_psk": taken(secret), "bridge_identity": taken(text), "bridge_require_ocsp": taken(boolean).unless("false"),

		"local_clientid":             needless(text, ownLocalSide),
		"local_username":             needless(text, ownLocalSide),
		"local_password":             needless(secret, ownLocalSide),
		"try_private":                needless(boolean, "the bridge says that it is one, and connects as a client if that is refused"),
		"bridge_attempt_unsubscribe": needless(boolean, "the bridge ends just the subscriptions that it has made and no longer wants"),
		"round_robin":                needless(boolean, "a bridge has one address"),
		"idle_timeout":               needless(integer, alwaysOn),
		"threshold":                  needless(integer, alwaysOn),
		"notifications_local_only":   needless(boolean, noState),
		"bridge_tls_version":         needless(text, "the bridge speaks TLS 1.2 and 1.3"),
		"notifications":              lost(boolean, noState).unless("false"),
		"notification_topic":         lost(text, noState),
		"start_type":                 lost(words, alwaysOn).unless("automatic"),
		"cleansession":               lost(boolean, "messages wait at both ends while the bridge is down").unless("false"),
		"local_cleansession":         lost(boolean, "messages wait here while the bridge is down").unless("false"),
		"bridge_insecure":            lost(boolean, "the name in the remote certificate is checked; if it is another, give it as tls.server_name").unless("false"),
		"bridge_outgoing_retain":     lost(boolean, "retained messages leave as such, unless an MQTT 5 broker says that it takes none").unless("true"),
		"bridge_max_packet_size":     lost(integer, "a message of any size is sent, and dead-lettered if the remote broker refuses it").unless("0"),
		"bridge_bind_address":        lost(text, "the system chooses the address to connect from"),
		"bridge_alpn":                lost(text, "the bridge names no protocol in its handshake; use the remote broker's port for plain MQTT over TLS"),
	},
}
