// Package client calls a broker's operator API.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// UserAgent lets the audit log tell a command from other programs.
const UserAgent = "actormq-command"

// Options say how to reach a broker, and as whom.
type Options struct {
	URL            string // a login in it wins over User and Password
	Group          string // is added to every request's query
	User, Password string
	// PEM files: the authorities to trust in place of the system's, and a certificate to log in with.
	CAFile, CertFile, KeyFile string
}

// Client is safe for concurrent use.
type Client struct {
	options Options
	base    *url.URL
	http    *http.Client
}

// New checks the options and reads their files. It does not connect.
func New(options Options) (*Client, error) {
	address := options.URL
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the broker's URL must look like http://HOST:8161 or https://HOST:PORT") // the URL may hold a password
	}
	if base.User != nil {
		secret, _ := base.User.Password()
		options.User, options.Password, base.User = base.User.Username(), cmp.Or(secret, options.Password), nil
	}
	secure, err := options.TLS()
	if err != nil {
		return nil, err
	}
	const connectTimeout = 10 * time.Second
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: secure, TLSHandshakeTimeout: connectTimeout, ExpectContinueTimeout: connectTimeout,
	}
	return &Client{options: options, base: base, http: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// TLS reads the options' files.
func (o Options) TLS() (*tls.Config, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.CAFile != "" {
		pem, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, err
		}
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate", o.CAFile)
		}
	}
	if o.CertFile != "" || o.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, cmp.Or(o.KeyFile, o.CertFile))
		if err != nil && o.KeyFile == "" {
			return nil, fmt.Errorf("the client certificate, whose file has to hold its key too unless --key is given: %w", err)
		} else if err != nil {
			return nil, fmt.Errorf("the client certificate: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return secure, nil
}

// Request is one call.
type Request struct {
	Method string // GET if empty
	Path   string // under /api/v1, and escaped
	Query  url.Values
	Body   any // sent as JSON, unless it is nil
	// Upload is sent as it is, in place of Body.
	Upload io.Reader
}

// Error is a broker's refusal.
type Error struct {
	Status int
	Text   string `json:"error"`
}

func (e *Error) Error() string { return e.Text }

// Open makes a request, and returns a response of success for the caller to read and close.
func (c *Client) Open(ctx context.Context, r Request) (*http.Response, error) {
	request, err := c.prepare(ctx, r)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no answer from the broker at %s: %w", c.base, failed.Err)
	} else if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	refusal := &Error{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(refusal) != nil || refusal.Text == "" {
		refusal.Text = fmt.Sprintf("%s answered %s; is it a broker's HTTP port?", c.base, response.Status)
	}
	return nil, refusal
}

func (c *Client) prepare(ctx context.Context, r Request) (*http.Request, error) {
	var body []byte
	if r.Body != nil {
		var err error
		if body, err = json.Marshal(r.Body); err != nil {
			return nil, err
		}
	}
	query := url.Values{"group": {c.options.Group}}
	maps.Copy(query, r.Query)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return len(values) == 1 && values[0] == "" })
	address := strings.TrimSuffix(c.base.String(), "/") + "/api/v1" + r.Path
	if len(query) > 0 {
		address += "?" + query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(r.Method, http.MethodGet), address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", UserAgent)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	} else if r.Upload != nil {
		request.Body, request.GetBody, request.ContentLength = io.NopCloser(r.Upload), nil, -1
		request.Header.Set("Content-Type", "application/octet-stream")
		request.Header.Set("Expect", "100-continue") // so that a refusal costs no upload
	}
	if c.options.User != "" {
		request.SetBasicAuth(c.options.User, c.options.Password)
	}
	return request, nil
}

// Call makes a request and decodes its answer. An answer with no body gives the zero T.
func Call[T any](ctx context.Context, c *Client, r Request) (answer T, err error) {
	response, err := c.Open(ctx, r)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusNoContent {
		return answer, nil
	}
	data, err := io.ReadAll(response.Body)
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	if err != nil {
		return answer, fmt.Errorf("cannot read the answer of %s: %w", c.base, err)
	}
	return answer, nil
}

// Do makes a request whose answer is of no interest.
func (c *Client) Do(ctx context.Context, r Request) error {
	_, err := Call[json.RawMessage](ctx, c, r)
	return err
}
