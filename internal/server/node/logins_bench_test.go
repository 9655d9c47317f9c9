package node_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/golang-jwt/jwt/v5"

	"actormq/internal/testkit/brokertest"
)

// BenchmarkTokenLogins gives the rate of MQTT logins by each kind of token over the anonymous rate.
// The kinds take turns, in rounds of 1,000 logins from 32 clients. The broker caches no token.
func BenchmarkTokenLogins(b *testing.B) {
	const clients, logins = 32, 1000
	ec, r := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(rsa.GenerateKey(rand.Reader, 2048))
	var keys []byte
	for _, key := range []crypto.Signer{ec, r} {
		keys = append(keys, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Public()))})...)
	}
	broker := brokertest.Start(b, brokertest.Config(b, fmt.Sprintf("{allow_anonymous: true, jwt: {secret: %s, public_key: %q, audience: fleet}}", tokenSecret, keys)))
	kinds := []struct {
		method jwt.SigningMethod // nil for no token
		key    crypto.PrivateKey
		hellos [][]byte
		took   time.Duration
	}{{}, {method: jwt.SigningMethodHS256, key: []byte(tokenSecret)}, {method: jwt.SigningMethodRS256, key: r}, {method: jwt.SigningMethodES256, key: ec}}
	for k := range kinds {
		for i := range logins {
			kind, name := &kinds[k], "device-"+strconv.Itoa(i)
			hello := packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, CleanStart: true, ClientID: fmt.Sprint(k, name), PasswordFlag: kind.method != nil}
			if hello.PasswordFlag {
				claims := jwt.MapClaims{"sub": name, "aud": "fleet", "exp": time.Now().Add(time.Hour).Unix()}
				hello.Password = []byte(must(jwt.NewWithClaims(kind.method, claims).SignedString(kind.key)))
			}
			var frame bytes.Buffer
			must(hello.WriteTo(&frame))
			kind.hellos = append(kind.hellos, frame.Bytes())
		}
	}
	logIn := func(hello []byte) {
		socket := must(net.Dial("tcp", broker.MQTT)).(*net.TCPConn)
		defer socket.Close()
		_ = socket.SetLinger(0) // or the ports would run out
		ack := make([]byte, 256)
		if must(socket.Write(hello)); must(socket.Read(ack)) < 4 || ack[3] != 0 {
			b.Errorf("refused: %q", ack)
		}
	}
	for b.Loop() {
		for k := range kinds {
			var round sync.WaitGroup
			start := time.Now()
			for first := range clients {
				round.Go(func() {
					for i := first; i < logins; i += clients {
						logIn(kinds[k].hellos[i])
					}
				})
			}
			round.Wait()
			kinds[k].took += time.Since(start)
		}
	}
	b.ReportMetric(float64(b.N*logins)/kinds[0].took.Seconds(), "anonymous/s")
	for _, kind := range kinds[1:] {
		b.ReportMetric(kinds[0].took.Seconds()/kind.took.Seconds(), kind.method.Alg()+"/anonymous")
	}
}
