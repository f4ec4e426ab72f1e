package api

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"

	"bankbalance/internal/reload"
)

// Advertised returns the HOST:PORT at which the other instances reach a listener. The flag
// --advertise may give the host, or both. For a listener on all interfaces the host is by default the
// machine's first address, since the name of a container often resolves nowhere else.
func Advertised(flag string, listening netip.AddrPort) (string, error) {
	host, port := listening.Addr().Unmap().String(), strconv.Itoa(int(listening.Port()))
	if flag == "" {
		if listening.Addr().Unmap().IsUnspecified() {
			addresses, err := net.InterfaceAddrs()
			if err != nil {
				return "", fmt.Errorf("finding this machine's address, for want of --advertise: %w", err)
			}
			host = firstReachable(addresses)
		}
		return net.JoinHostPort(host, port), nil
	}
	if _, err := netip.ParseAddr(flag); err == nil {
		flag = net.JoinHostPort(flag, port)
	}
	u, err := url.Parse("//" + flag)
	if err != nil || u.Host != flag || u.Hostname() == "" || net.ParseIP(u.Hostname()).IsUnspecified() {
		return "", fmt.Errorf("--advertise %q: give HOST or HOST:PORT as the other instances reach this one, without http://", flag)
	}
	if u.Port() != "" {
		port = u.Port()
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", fmt.Errorf("--advertise %q: ports run from 1 to 65535", flag)
	}
	return net.JoinHostPort(u.Hostname(), port), nil
}

// firstReachable prefers IPv4.
func firstReachable(addresses []net.Addr) string {
	for _, wantV4 := range []bool{true, false} {
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() && (network.IP.To4() != nil) == wantV4 {
				return network.IP.String()
			}
		}
	}
	return "127.0.0.1"
}

// LoadTLS reads the PEM files of the flags --tls-cert, --tls-key and --tls-ca, and again whenever they change. It returns
// the settings for serving and for calling other instances, or nil for both if no file is named.
// Without caFile, the system's authorities are trusted, and the certificate itself.
func LoadTLS(certFile, keyFile, caFile string) (serving *tls.Config, calling func() *tls.Config, err error) {
	if certFile+keyFile+caFile == "" {
		return nil, nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	current, err := reload.OnChange(func() (*tls.Config, error) {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert %s with --tls-key %s: %w", certFile, keyFile, err)
		}
		trusted, err := loadTrust(caFile, certificate.Leaf)
		return &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: trusted}, err
	}, certFile, keyFile, caFile)
	serving = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current(), nil }}
	return serving, func() *tls.Config { return &tls.Config{RootCAs: current().RootCAs} }, err
}

func loadTrust(caFile string, own *x509.Certificate) (*x509.CertPool, error) {
	if caFile == "" {
		pool, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("reading the system's authorities, for want of --tls-ca: %w", err)
		}
		pool.AddCert(own)
		return pool, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--tls-ca %s holds no PEM certificate", caFile)
	}
	return pool, nil
}

// CleanToken drops the line end that a token read from a file has, and refuses what a header cannot carry.
func CleanToken(token string) (string, error) {
	token = strings.TrimSpace(token)
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New("BALANCER_API_TOKEN may hold only printable ASCII characters")
	}
	return token, nil
}
