package external

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"actormq/internal/server/config"
)

func newHTTPClient(secure config.ClientTLS, connections int) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			MaxConnsPerHost: connections, MaxIdleConnsPerHost: connections, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 64 << 10,
			DialContext: (&net.Dialer{Timeout: maxWait}).DialContext,
			DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				settings, err := secure.Load()
				if err != nil {
					return nil, err
				}
				return (&tls.Dialer{NetDialer: &net.Dialer{Timeout: maxWait}, Config: settings}).DialContext(ctx, network, address)
			},
		},
		// A redirect would have the broker call an address that its admin did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// exchange makes a request and reads the reply. Its errors leave out the URL, which may hold a key.
func exchange(client *http.Client, request *http.Request, maxBytes int) (status int, body []byte, _ error) {
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return 0, nil, failed.Err
	} else if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, int64(maxBytes)+1)); len(body) > maxBytes {
		err = fmt.Errorf("the reply is longer than %d bytes", maxBytes)
	}
	return response.StatusCode, body, err
}
