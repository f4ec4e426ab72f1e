package api

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"bankbalance/internal/stream"
)

// forwardedHeader names the instance that a forwarded question is meant for. That one never forwards it again,
// and any other refuses it: an address may since have passed to an instance of another job.
const forwardedHeader = "Balancer-Forwarded-To"

const (
	maxPeerConnections = 256
	maxPeerReplyBytes  = 64 << 20
)

// peers calls the group's other instances.
type peers struct {
	// transport is used without an http.Client, and has no proxy, so that the token goes
	// to the member's address and nowhere else.
	transport            *http.Transport
	scheme, group, token string
}

func newPeers(o Options) peers {
	p := peers{scheme: "http", group: o.Group, token: o.Token, transport: &http.Transport{
		TLSClientConfig:     o.PeerTLS,
		TLSHandshakeTimeout: 5 * time.Second,
		MaxConnsPerHost:     maxPeerConnections,
		MaxIdleConnsPerHost: maxPeerConnections,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true,
	}}
	if o.PeerTLS != nil {
		p.scheme = "https"
	}
	return p
}

func (p *peers) addressee(instance string) string { return p.group + "/" + instance }

// ask forwards a question. Whatever is not an answer to it becomes a 503.
func (p *peers) ask(ctx context.Context, m stream.Member, q *question) reply {
	r, err := p.call(ctx, m, q)
	if err != nil {
		return fail(unavailable, "%s: %v", m.Address, err)
	}
	if r.status == http.StatusOK {
		return r
	}
	switch problem := r.problem(); problem.Code {
	case notFound, notKept:
		return r
	case unauthorized, tokenNotSet:
		return fail(unavailable, "%s refuses this instance's token; give all instances the same BALANCER_API_TOKEN", m.Address)
	case "":
		return fail(unavailable, "%s answers with status %d, and not as an instance does; check --advertise and --tls-cert", m.Address, r.status)
	default:
		return fail(unavailable, "%s: %s", m.Address, problem.Message)
	}
}

func (p *peers) call(ctx context.Context, m stream.Member, q *question) (reply, error) {
	request := &http.Request{
		Method: http.MethodGet,
		URL:    &url.URL{Scheme: p.scheme, Host: m.Address, Opaque: q.path, RawQuery: q.query.Encode()},
		Header: http.Header{forwardedHeader: {p.addressee(m.Instance)}},
	}
	if p.token != "" {
		request.Header.Set("Authorization", "Bearer "+p.token)
	}
	response, err := p.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") != jsonType[0] {
		return reply{status: http.StatusBadGateway}, nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxPeerReplyBytes))
	if n := len(body); n > 0 && body[n-1] == '\n' {
		body = body[:n-1]
	}
	return reply{response.StatusCode, body}, err
}
