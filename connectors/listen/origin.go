package listen

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// allowsOrigin says whether the page behind a request may open a WebSocket. An entry of the
// list is an origin, in which one "*" stands for any text. With no list, pages from this
// machine and from the broker's own host may. Programs send no Origin, or the broker's address.
func allowsOrigin(list []string, r *http.Request) bool {
	origin := strings.ToLower(r.Header.Get("Origin"))
	if origin == "" || slices.ContainsFunc(list, func(entry string) bool { return matchesOrigin(entry, origin) }) {
		return true
	}
	page, err := url.Parse(origin)
	if err != nil {
		return false
	}
	asked := url.URL{Host: strings.ToLower(r.Host)}
	// Any site can point its own name at 127.0.0.1, so there the name proves nothing without TLS.
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if r.TLS == nil && local != nil && IsLoopback(local.String()) && !IsLoopback(asked.Host) {
		return false
	}
	if len(list) > 0 {
		return page.Host == asked.Host
	}
	return IsLoopback(page.Host) || page.Hostname() == asked.Hostname()
}

func matchesOrigin(entry, origin string) bool {
	entry = strings.TrimSuffix(strings.ToLower(entry), "/")
	start, end, open := strings.Cut(entry, "*")
	rest, ok := strings.CutPrefix(origin, start)
	return entry == origin || open && ok && strings.HasSuffix(rest, end)
}

// IsLoopback reports whether a host, with or without a port, can only be this machine.
func IsLoopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().IsLoopback()
	}
	return strings.EqualFold(host, "localhost")
}
