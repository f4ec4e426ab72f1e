package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"bankbalance/internal/stream"
)

// An address may have passed to another instance, another job or another program, so both sides check who answers.
const (
	// forwardedHeader names the instance that a forwarded question is meant for. That one never forwards it again.
	forwardedHeader = "Balancer-Forwarded-To"
	// answeredHeader names the instance that has answered a forwarded question.
	answeredHeader = "Balancer-Answered-By"
)

var errStranger = errors.New("something other than the instance meant answers there; check --advertise, and that all instances or none use TLS")

const (
	maxPeerConnections = 256
	maxPeerReplyBytes  = 64 << 20
)

// peers calls the group's other instances.
type peers struct {
	// transport is used without an http.Client, and has no proxy, so that the token goes
	// to the member's address and nowhere else.
	transport            http.RoundTripper
	scheme, group, token string
}

func newPeers(o Options) peers {
	p := peers{scheme: "http", group: o.Group, token: o.Token, transport: &http.Transport{
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return (&tls.Dialer{NetDialer: &net.Dialer{Timeout: 5 * time.Second}, Config: o.PeerTLS()}).DialContext(ctx, network, address)
		},
		MaxConnsPerHost:     maxPeerConnections,
		MaxIdleConnsPerHost: maxPeerConnections,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true,
	}}
	if o.PeerTLS != nil {
		p.scheme = "https"
	}
	if o.Peers != nil {
		p.transport = o.Peers
	}
	return p
}

func (p *peers) addressee(instance string) string { return p.group + "/" + instance }

// ask forwards a question. Whatever is not an answer to it becomes a 503.
func (p *peers) ask(ctx context.Context, m stream.Member, q *question) reply {
	r, err := p.call(ctx, m, q)
	if err != nil {
		if network, ok := errors.AsType[*net.OpError](err); ok {
			err = network.Err // without the address once more
		}
		return fail(unavailable, "%s: %v", m.Address, err)
	}
	if r.status == http.StatusOK {
		return r
	}
	switch problem := r.problem(); problem.Code {
	case notFound, notKept, badRequest:
		return r
	case unauthorized, tokenNotSet:
		return fail(unavailable, "%s refuses this instance's token; give all instances the same BALANCER_API_TOKEN", m.Address)
	default:
		return fail(unavailable, "%s: %s", m.Address, cmp.Or(problem.Message, http.StatusText(r.status)))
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
	// An instance tells its name only to a caller with the token.
	lockedOut := response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
	if response.Header.Get(answeredHeader) != p.addressee(m.Instance) && !lockedOut {
		return reply{}, errStranger
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxPeerReplyBytes))
	return reply{response.StatusCode, bytes.TrimSuffix(body, newline)}, err
}
