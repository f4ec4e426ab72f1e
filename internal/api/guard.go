package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// A guard decides who may ask.
type guard struct {
	loopback bool
	ownHost  string
	// digest is nil without a token. Comparing digests hides the token's length too.
	digest []byte
}

func newGuard(o Options) guard {
	g := guard{loopback: o.Loopback, ownHost: hostOf(o.Address)}
	if o.Token != "" {
		digest := sha256.Sum256([]byte(o.Token))
		g.digest = digest[:]
	}
	return g
}

func hostOf(address string) string { return (&url.URL{Host: address}).Hostname() }

// allowsHost keeps a web site whose name resolves to 127.0.0.1 from reading the API through a visitor's browser.
func (g *guard) allowsHost(header string) bool {
	host := hostOf(header)
	if !g.loopback || strings.EqualFold(host, g.ownHost) || strings.EqualFold(host, "localhost") {
		return true
	}
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback()
}

// refuses applies the token rule.
func (g *guard) refuses(r *http.Request) (reply, bool) {
	switch {
	case g.digest == nil && g.loopback:
		return reply{}, false
	case g.digest == nil:
		return fail(tokenNotSet, "this instance listens beyond loopback, so it serves data only once it is started with BALANCER_API_TOKEN"), true
	case g.hasToken(r):
		return reply{}, false
	default:
		return fail(unauthorized, "send the value of BALANCER_API_TOKEN in the header Authorization: Bearer TOKEN"), true
	}
}

func (g *guard) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return subtle.ConstantTimeCompare(digest[:], g.digest) == 1 && strings.EqualFold(scheme, "Bearer")
}
