package link

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"actormq/internal/base/body"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
)

// webhookWindow is how many messages a link to HTTP takes for each POST that may be under way, so that the next is at hand.
const webhookWindow = 16

// maxLanes bounds the POSTs that are under way at once.
const maxLanes = 256

// webhook POSTs each message, signed as Standard Webhooks has it. Those of one destination go one at a time, in one lane.
type webhook struct {
	Options
	keys   [][]byte
	client *http.Client
	lanes  []chan Outgoing
	ctx    context.Context
	stop   context.CancelFunc
	ended  sync.Once
}

func openWebhook(o Options) Link {
	w := &webhook{Options: o, lanes: make([]chan Outgoing, min(max(o.Bridge.MaxInFlight, 1), maxLanes))}
	w.keys, _ = o.Bridge.SigningKeys() // they have been checked
	w.ctx, w.stop = context.WithCancel(context.Background())
	go func() {
		secure, err := o.Bridge.TLS.Load()
		if err != nil {
			w.end(err)
			return
		}
		transport := &http.Transport{TLSClientConfig: secure, MaxIdleConnsPerHost: len(w.lanes), IdleConnTimeout: time.Minute, DisableCompression: true}
		defer transport.CloseIdleConnections()
		// A redirect would have the broker call an address that its admin did not name.
		w.client = &http.Client{Transport: transport, Timeout: o.timeout(), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		window := min(webhookWindow*len(w.lanes), maxLanes)
		var working sync.WaitGroup
		for i := range w.lanes {
			w.lanes[i] = make(chan Outgoing, window)
			working.Go(func() { w.work(w.lanes[i]) })
		}
		o.Opened(Opening{Untried: true, Window: window})
		working.Wait()
	}()
	return w
}

// Send implements Link.
func (w *webhook) Send(all []Outgoing) {
	for _, o := range all {
		hash := fnv.New32a()
		_, _ = io.WriteString(hash, o.Msg.To.Name)
		w.lanes[hash.Sum32()%uint32(len(w.lanes))] <- o
	}
}

// Confirm implements Link. Nothing is ever received.
func (*webhook) Confirm([]Receipt) {}

// Close implements Link.
func (w *webhook) Close() { w.stop() }

func (w *webhook) end(err error) {
	w.ended.Do(func() { w.Ended(err) })
	w.stop()
}

func (w *webhook) work(lane chan Outgoing) {
	for w.ctx.Err() == nil {
		select {
		case o := <-lane:
			if err := w.post(o); err != nil {
				w.end(err)
			}
		case <-w.ctx.Done():
		}
	}
}

// passingStatuses are the client errors that are about the endpoint or its login, and not about the message.
var passingStatuses = []int{
	http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
	http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests,
}

func (w *webhook) post(o Outgoing) error {
	content := body.Shown(o.Msg)
	request, err := http.NewRequestWithContext(w.ctx, http.MethodPost, string(w.Bridge.URL), bytes.NewReader(content))
	if err != nil {
		return errors.New("the url cannot be used")
	}
	describe(request.Header, w.Group, o)
	if b := w.Bridge; b.User != "" || b.Password != "" {
		request.SetBasicAuth(b.User, string(b.Password))
	}
	for name, value := range w.Bridge.Headers {
		request.Header.Set(name, string(value))
	}
	w.sign(request.Header, o.Msg, content)
	response, err := w.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok { // its text has the whole URL
		return fmt.Errorf("the POST failed: %w", failed.Err)
	} else if err != nil {
		return err
	}
	const readBytes = 64 << 10 // a longer answer costs a new connection
	_, _ = io.CopyN(io.Discard, response.Body, readBytes)
	_ = response.Body.Close()
	status := response.StatusCode
	switch answer := fmt.Errorf("the endpoint answered %d %s", status, http.StatusText(status)); {
	case status/100 == 2:
		w.Settled(o.Tag, nil)
	case status/100 == 4 && !slices.Contains(passingStatuses, status):
		w.Settled(o.Tag, answer)
	default:
		return RetryAfter{answer, waitOf(response.Header.Get("Retry-After"))}
	}
	return nil
}

func waitOf(retryAfter string) time.Duration {
	if seconds, err := strconv.ParseUint(retryAfter, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(retryAfter); err == nil {
		return time.Until(at)
	}
	return 0
}

// sign gives a message the same id in every try.
func (w *webhook) sign(h http.Header, m *message.Message, content []byte) {
	sum := sha256.Sum256(m.To.Append(pack.Uint(m.ID.Pack(pack.Text(pack.Text(nil, w.Group), w.Bridge.Name)), m.Head().Copy)))
	id, now := "msg_"+hex.EncodeToString(sum[:16]), strconv.FormatInt(time.Now().Unix(), 10)
	h.Set("Webhook-Id", id)
	h.Set("Webhook-Timestamp", now)
	var signatures []string
	for _, key := range w.keys {
		mac := hmac.New(sha256.New, key)
		_, _ = io.WriteString(mac, id+"."+now+".")
		_, _ = mac.Write(content)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	if signatures != nil {
		h.Set("Webhook-Signature", strings.Join(signatures, " "))
	}
}
