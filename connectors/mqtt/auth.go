package mqtt

import (
	"bytes"
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"
)

// The one method of MQTT 5's extended authentication (4.12) has a token as its data, and no challenge.
const tokenMethod = "JWT"

const authProperties = ackProperties | 1<<packets.PropAuthenticationMethod | 1<<packets.PropAuthenticationData

func checkAuthMethod(block properties) error {
	method, named := block.find(packets.PropAuthenticationMethod)
	if _, hasData := block.find(packets.PropAuthenticationData); hasData && !named {
		return protocolError("authentication data comes without a method")
	} else if named && !strings.EqualFold(string(method.value), tokenMethod) {
		return violation(packets.ErrBadAuthenticationMethod, "the only authentication method is %s; or use a password or a certificate", tokenMethod)
	}
	return nil
}

// decodeAuth reads a request to authenticate again. What it returns shares nothing with the read buffer.
func decodeAuth(f frame, l level) (method string, token []byte, err error) {
	r := fields{rest: f.body}
	reason, block := r.reason(l, authProperties)
	if err := r.end(); err != nil && l == v5 {
		return "", nil, err
	}
	name, named := block.find(packets.PropAuthenticationMethod)
	if !named || reason != packets.CodeReAuthenticate.Code {
		return "", nil, protocolError("AUTH is only for MQTT 5, with the reason 0x19 and a method")
	}
	data, _ := block.find(packets.PropAuthenticationData)
	return string(name.value), bytes.Clone(data.value), checkAuthMethod(block)
}

// renew also serves a client that gave its first token as the password.
func (p *protocol) renew(f frame) error {
	method, token, err := decodeAuth(f, p.level)
	if err != nil {
		return err
	}
	p.conn.Renew(token, func() {
		p.write((*packets.Packet).AuthEncode, &packets.Packet{
			FixedHeader: packets.FixedHeader{Type: packets.Auth}, Properties: packets.Properties{AuthenticationMethod: method},
		})
	})
	return nil
}
